//! An immutable array with an undo history. Each edit allocates a new path from the root.

use std::collections::VecDeque;
use std::rc::Rc;

use crate::{scaled, trace, Random};

const DEPTH: u32 = 6;
const MOST_VERSIONS: usize = 256;

enum Node {
    Leaf(u64),
    Branch([Rc<Node>; 4]),
}

pub struct History {
    versions: VecDeque<Rc<Node>>,
    edits: Random,
}

impl Default for History {
    fn default() -> Self {
        let wrap = |child: Rc<Node>, _| Rc::new(Node::Branch([(); 4].map(|()| Rc::clone(&child))));
        let zeros = (0..DEPTH).fold(Rc::new(Node::Leaf(0)), wrap);
        Self { versions: VecDeque::from([zeros]), edits: Random::default() }
    }
}

impl History {
    pub fn edit_batch(&mut self) {
        trace();
        for _ in 0..scaled(100) {
            let edited = incremented(self.versions.back().unwrap(), self.edits.number() as usize);
            if self.versions.len() == MOST_VERSIONS {
                self.versions.pop_front();
            }
            self.versions.push_back(edited);
        }
    }
}

fn incremented(node: &Node, index: usize) -> Rc<Node> {
    Rc::new(match node {
        Node::Leaf(count) => Node::Leaf(count + 1),
        Node::Branch(children) => {
            let mut children = children.clone();
            children[index % 4] = incremented(&children[index % 4], index / 4);
            Node::Branch(children)
        }
    })
}
