"""A shopping cart, to try docs/guide.md on. An item is a price in cents and a count."""

Items = list[tuple[int, int]]

SHIPPING = 499
FREE_FROM = 5000


def subtotal(items: Items) -> int:
    return sum(price * count for price, count in items)


def shipping(items: Items) -> int:
    return 0 if subtotal(items) >= FREE_FROM else SHIPPING


def total(items: Items) -> int:
    return subtotal(items) + shipping(items)
