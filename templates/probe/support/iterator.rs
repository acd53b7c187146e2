/// An iterator that does not know its length. After `pause` items it gives one `None`, and goes on.
#[derive(Clone)]
pub struct LooseIterator<T> {
    pub items: std::vec::IntoIter<T>,
    pub pause: Option<u8>,
}

impl<T> Iterator for LooseIterator<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        let is_paused = self.pause == Some(0);
        self.pause = self.pause.and_then(|left| left.checked_sub(1));
        if is_paused {
            return None;
        }
        self.items.next()
    }
}
