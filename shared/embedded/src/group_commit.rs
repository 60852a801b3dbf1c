//! Lets commits that come close together share one sync of the disk.
//!
//! SQLite appends each commit to its log without waiting for the disk. No answer leaves until the log has been synced
//! past all that came before it, so nobody ever acts on a write that a power cut could undo. That holds for reads too,
//! since a read may have seen such a write.

use std::sync::mpsc;
use std::{io, iter, thread};

use effects::Response;
use tokio::sync::oneshot;

/// An answer that waits for the disk.
pub struct Pending {
    pub answer: Response,
    pub reply: oneshot::Sender<Response>,
    /// Whether its request may have added to the log.
    pub wrote: bool,
}

/// Starts the thread that calls `sync` and sends the answers. It ends if a sync fails.
pub fn start(mut sync: impl FnMut() -> io::Result<()> + Send + 'static) -> mpsc::Sender<Pending> {
    let (sender, receiver) = mpsc::channel::<Pending>();
    thread::spawn(move || {
        while let Ok(first) = receiver.recv() {
            let group: Vec<_> = iter::once(first).chain(receiver.try_iter()).collect();
            if group.iter().any(|pending| pending.wrote)
                && let Err(error) = sync()
            {
                // A failed sync may have dropped its pages, and a later one would then succeed without them.
                tracing::error!(
                    "store: cannot sync the data folder, so the table stops: {error}. Mend the disk, and restart"
                );
                return;
            }
            for pending in group {
                // The caller may have given up.
                pending.reply.send(pending.answer).ok();
            }
        }
    });
    sender
}

#[cfg(test)]
mod tests {
    use super::*;

    fn submit(sender: &mpsc::Sender<Pending>, wrote: bool) -> oneshot::Receiver<Response> {
        let (reply, receiver) = oneshot::channel();
        let answer = Response::default();
        sender
            .send(Pending {
                answer,
                reply,
                wrote,
            })
            .unwrap();
        receiver
    }

    #[test]
    fn answers_wait_for_a_sync_that_began_after_them_and_share_it() {
        let (began, beginnings) = mpsc::channel();
        let (end, endings) = mpsc::channel();
        let sender = start(move || {
            began.send(()).unwrap();
            endings.recv().unwrap()
        });
        let mut first = submit(&sender, true);
        beginnings.recv().unwrap();
        let mut later = [true, false, true].map(|wrote| submit(&sender, wrote));
        assert!(first.try_recv().is_err());

        end.send(Ok(())).unwrap();
        first.blocking_recv().unwrap();
        beginnings.recv().unwrap();
        assert!(later.iter_mut().all(|answer| answer.try_recv().is_err()));
        end.send(Ok(())).unwrap();
        assert!(
            later
                .into_iter()
                .all(|answer| answer.blocking_recv().is_ok())
        );

        submit(&sender, false).blocking_recv().unwrap();
        assert!(
            beginnings.try_recv().is_err(),
            "a read needs no sync of its own"
        );

        end.send(Err(io::Error::other("the disk is gone"))).unwrap();
        assert!(submit(&sender, true).blocking_recv().is_err());
    }
}
