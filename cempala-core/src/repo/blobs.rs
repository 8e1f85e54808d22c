//! Reads contents from git's objects.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, BufReader, Read};

use super::Checkout;
use super::git::Git;
use crate::error::IoContext;
use crate::{Options, Result};

pub(crate) struct Blobs<'a> {
    git: Git<'a>,
    checkout: &'a Checkout,
}

impl<'a> Blobs<'a> {
    pub fn of(checkout: &'a Checkout, options: &'a Options) -> Result<Self> {
        Ok(Self { git: Git::for_reading(checkout, options)?, checkout })
    }

    /// The size of each that git has.
    pub fn sizes(&self, ids: impl Iterator<Item = String>) -> Result<HashMap<String, u64>> {
        let check = ["cat-file", "--buffer", "--batch-check=%(objectname) %(objectsize)"];
        let listed = self.git.run_on_text(&check, &one_a_line(ids))?;
        let found = listed.lines().filter_map(|line| line.split_once(' '));
        Ok(found.filter_map(|(id, size)| Some((id.to_owned(), size.parse().ok()?))).collect())
    }

    /// The tracked paths whose files git converts in a way that may keep their size.
    pub fn filtered_paths(&self) -> Result<HashSet<String>> {
        let listed = self.git.run(&["ls-files", "-z", "--", ":(exclude,attr:!filter !working-tree-encoding)"])?;
        Ok(listed.split_terminator('\0').map(str::to_owned).collect())
    }

    /// Hands over the size and the bytes of each that git has.
    pub fn read(
        &self,
        ids: impl Iterator<Item = String>,
        mut take: impl FnMut(u64, &mut dyn Read) -> io::Result<()>,
    ) -> Result<()> {
        let output = self.git.output_on_text(&["cat-file", "--buffer", "--batch=%(objectsize)"], &one_a_line(ids))?;
        let mut output = BufReader::new(output);
        let mut read_all = || {
            let mut header = String::new();
            while output.read_line(&mut header)? > 0 {
                if let Ok(size) = header.trim_end().parse() {
                    take(size, &mut output.by_ref().take(size))?;
                    output.read_exact(&mut [0])?;
                }
                header.clear();
            }
            Ok(())
        };
        read_all().at("copy the objects of", &self.checkout.root)
    }
}

fn one_a_line(ids: impl Iterator<Item = String>) -> String {
    ids.map(|id| id + "\n").collect()
}
