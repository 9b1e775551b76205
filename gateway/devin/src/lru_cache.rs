//! A bounded, thread-safe cache of per-conversation state. Evicting an entry never breaks a conversation.

use std::num::NonZeroUsize;

use lru::LruCache;
use parking_lot::Mutex;

use crate::ids::Digest;

pub struct SharedLruCache<T>(Mutex<LruCache<Digest, T>>);

impl<T: Clone> SharedLruCache<T> {
    pub fn new(capacity: usize) -> Self {
        Self(Mutex::new(LruCache::new(NonZeroUsize::new(capacity).unwrap_or(NonZeroUsize::MIN))))
    }

    pub fn get(&self, key: Digest) -> Option<T> {
        self.0.lock().get(&key).cloned()
    }

    pub fn put(&self, key: Digest, value: T) {
        self.0.lock().put(key, value);
    }
}
