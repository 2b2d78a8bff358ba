//! The secrets as a tree of their bytes, and following it through a text in every way that the text can be read.

use std::collections::BTreeSet;

use crate::spelling::{GREATEST_GROWTH, is_quote, may_begin_escape, readings};

pub const ROOT: usize = 0;

pub struct Trie {
    pub nodes: Vec<Node>,
    /// The bytes with which some spelling of a secret may begin.
    openers: [bool; 256],
    longest: usize,
}

#[derive(Default)]
pub struct Node {
    /// The last of the `depth` bytes that lead here.
    pub byte: u8,
    pub depth: usize,
    /// Whether they are a whole secret.
    pub is_whole: bool,
    children: Vec<(u8, usize)>,
}

impl Trie {
    pub fn new() -> Self {
        let openers = std::array::from_fn(|at| may_begin_escape(at as u8) && !is_quote(at as u8));
        Self { nodes: vec![Node::default()], openers, longest: 0 }
    }

    pub fn insert(&mut self, secret: &[u8]) {
        let mut node = ROOT;
        for (depth, &byte) in (1..).zip(secret) {
            self.openers[usize::from(byte)] |= node == ROOT;
            node = self.child(node, byte).unwrap_or_else(|| {
                let child = self.nodes.len();
                self.nodes[node].children.push((byte, child));
                self.nodes.push(Node { byte, depth, ..Node::default() });
                child
            });
        }
        self.nodes[node].is_whole = true;
        self.longest = self.longest.max(secret.len());
    }

    /// The most text that one secret can take up.
    pub fn reach(&self) -> usize {
        self.longest * GREATEST_GROWTH
    }

    pub fn may_open(&self, byte: u8) -> bool {
        self.openers[usize::from(byte)]
    }

    fn child(&self, node: usize, byte: u8) -> Option<usize> {
        self.nodes[node].children.iter().find(|(own, _)| *own == byte).map(|&(_, child)| child)
    }

    /// Gives each node that the text from `start` leads to from `node`, and where in the text. No such pair is
    /// followed twice, so the secrets bound the work, whatever the text.
    pub fn follow(&self, node: usize, text: &[u8], start: usize, mut reached: impl FnMut(&Node, usize)) {
        let text = &text[..text.len().min(start + self.reach())];
        let (mut next, mut forks) = (Some((start, node)), BTreeSet::new());
        while let Some((at, node)) = next.take().or_else(|| forks.pop_first()) {
            reached(&self.nodes[node], at);
            match text.get(at) {
                Some(&byte) if !may_begin_escape(byte) && forks.is_empty() => {
                    next = self.child(node, byte).map(|child| (at + 1, child));
                }
                Some(&byte) if is_quote(byte) && self.child(node, byte).is_none() => {}
                _ => readings(text, at, &mut |meant, end| {
                    let child = meant.iter().try_fold(node, |node, &byte| self.child(node, byte));
                    forks.extend(child.map(|child| (end, child)));
                }),
            }
        }
    }
}
