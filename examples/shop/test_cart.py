import unittest

import cart


class CartTest(unittest.TestCase):
    def test_a_small_order_pays_shipping(self):
        self.assertEqual(cart.total([(1000, 2)]), 2000 + cart.SHIPPING)

    def test_a_large_order_ships_free(self):
        self.assertEqual(cart.total([(3000, 2)]), 6000)

    def test_a_free_sample_pays_shipping(self):
        self.assertEqual(cart.total([(0, 1)]), cart.SHIPPING)
