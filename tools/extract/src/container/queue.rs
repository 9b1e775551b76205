//! Opens the members of a stream in parallel, although they can only be read in sequence.

use std::io::{self, Read};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::context::{MEMBER_OVERHEAD_BYTES, MemberContext};

/// The maximum total size of the members queued for other threads.
const MAX_QUEUED_BYTES: usize = 32 << 20;

pub struct MemberQueue<'a, 'scope> {
    scope: &'a rayon::Scope<'scope>,
    context: &'scope MemberContext<'scope>,
    queued_bytes: &'scope AtomicUsize,
}

/// Runs `read_members`, and waits until each member that it queued has been opened.
pub fn run_with_queue(
    context: &MemberContext,
    read_members: impl FnOnce(&MemberQueue) -> io::Result<()>,
) -> io::Result<()> {
    let queued_bytes = &AtomicUsize::new(0);
    rayon::in_place_scope(|scope| read_members(&MemberQueue { scope, context, queued_bytes }))
}

impl MemberQueue<'_, '_> {
    /// Reads a member and queues it for another thread. Opens it on this thread if the queue is full.
    pub fn push_member(&self, name: &str, reader: impl Read, declared_size: u64) -> io::Result<()> {
        let (member, mut content, queued_bytes) = (self.context.create_child(name), Vec::new(), self.queued_bytes);
        let read_result = member.read_member(reader, declared_size, &mut content);
        let member_bytes = MEMBER_OVERHEAD_BYTES + member.member.len() + content.len();
        let is_queue_full = queued_bytes.fetch_add(member_bytes, Relaxed) + member_bytes > MAX_QUEUED_BYTES;
        let open_member = move || {
            member.open_member(&content);
            queued_bytes.fetch_sub(member_bytes, Relaxed);
        };
        // A single thread would open queued members last, when a later member may have exhausted the budget.
        if is_queue_full || rayon::current_num_threads() == 1 {
            open_member();
        } else {
            self.scope.spawn(move |_| open_member());
        }
        read_result
    }
}
