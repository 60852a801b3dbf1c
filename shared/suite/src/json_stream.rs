//! Reading JSON as it arrives, so that a long answer is never in memory at once.
//!
//! Only the brackets and commas that the caller steps through are read here. Every value is `serde_json`'s to parse.

use bytes::{Buf, Bytes, BytesMut};
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::SuiteError;
use crate::call::StreamedReply;

/// A position in an answer.
pub(crate) struct JsonStream {
    reply: StreamedReply,
    /// What has arrived and is not yet parsed.
    pending: Bytes,
    ended: bool,
}

/// An object or an array that has been entered.
pub(crate) struct Container {
    closer: u8,
    started: bool,
}

/// Good JSON that is not of the type that was asked for.
pub(crate) struct Mismatch {
    pub(crate) text: Bytes,
    pub(crate) fault: serde_json::Error,
}

/// The value at the start of `text`, and its length.
fn first_value<T: DeserializeOwned>(text: &[u8]) -> serde_json::Result<(T, usize)> {
    let mut values = serde_json::Deserializer::from_slice(text).into_iter();
    match values.next() {
        Some(value) => Ok((value?, values.byte_offset())),
        // There is nothing but white space, for which this gives the usual error.
        None => serde_json::from_slice(text).map(|value| (value, text.len())),
    }
}

impl JsonStream {
    pub(crate) fn new(reply: StreamedReply) -> Self {
        Self {
            reply,
            pending: Bytes::new(),
            ended: false,
        }
    }

    pub(crate) async fn enter_object(&mut self) -> Result<Container, SuiteError> {
        self.enter(b'{', b'}').await
    }

    pub(crate) async fn enter_array(&mut self) -> Result<Container, SuiteError> {
        self.enter(b'[', b']').await
    }

    /// Moves to the next element of `container`, or else past its end.
    pub(crate) async fn has_next(&mut self, container: &mut Container) -> Result<bool, SuiteError> {
        if self.peek().await? == Some(container.closer) {
            self.pending.advance(1);
            return Ok(false);
        }
        if container.started {
            self.expect(b',').await?;
        }
        container.started = true;
        Ok(true)
    }

    /// Moves to the value of the next member of `object`, and gives its key.
    pub(crate) async fn next_key(
        &mut self,
        object: &mut Container,
    ) -> Result<Option<String>, SuiteError> {
        if !self.has_next(object).await? {
            return Ok(None);
        }
        let key = self.value().await?;
        let key = key.map_err(|mismatch| self.malformed(mismatch.fault))?;
        self.expect(b':').await?;
        Ok(Some(key))
    }

    /// Moves past the next value, whether or not it is a `T`.
    pub(crate) async fn value<T: DeserializeOwned>(
        &mut self,
    ) -> Result<Result<T, Mismatch>, SuiteError> {
        loop {
            let fault = match first_value(&self.pending) {
                Ok((value, length)) if self.is_whole(length) => {
                    self.pending.advance(length);
                    return Ok(Ok(value));
                }
                Ok(_) => None,
                Err(fault) if self.is_cut_short(&fault) => None,
                Err(fault) => Some(fault),
            };
            if let Some(fault) = fault
                && let Some(text) = self.take_any_value()?
            {
                return Ok(Err(Mismatch { text, fault }));
            }
            self.read_more().await?;
        }
    }

    /// Moves past the next value. An array can be as long as the answer, so it goes an element at a time.
    pub(crate) async fn skip(&mut self) -> Result<(), SuiteError> {
        if self.peek().await? != Some(b'[') {
            return self.value::<IgnoredAny>().await.map(drop);
        }
        let mut array = self.enter_array().await?;
        while self.has_next(&mut array).await? {
            self.value::<IgnoredAny>().await.map(drop)?;
        }
        Ok(())
    }

    /// Checks that nothing follows, and gives the size of the answer in bytes.
    pub(crate) async fn finish(&mut self) -> Result<u64, SuiteError> {
        match self.peek().await? {
            None => Ok(self.reply.received()),
            Some(_) => Err(self.malformed("trailing characters")),
        }
    }

    pub(crate) fn malformed(&self, fault: impl ToString) -> SuiteError {
        self.reply.malformed(fault.to_string())
    }

    /// The text of the next value, or `None` if its end has not arrived.
    fn take_any_value(&mut self) -> Result<Option<Bytes>, SuiteError> {
        match first_value::<IgnoredAny>(&self.pending) {
            Ok((_, length)) if self.is_whole(length) => Ok(Some(self.pending.split_to(length))),
            Ok(_) => Ok(None),
            Err(fault) if self.is_cut_short(&fault) => Ok(None),
            Err(fault) => Err(self.malformed(fault)),
        }
    }

    /// A value that ends with what has arrived may be the `12` of `123`.
    fn is_whole(&self, length: usize) -> bool {
        self.ended || length < self.pending.len()
    }

    /// `serde_json` calls a number that is cut after its point, its `e` or its sign invalid, rather than unfinished.
    fn is_cut_short(&self, fault: &serde_json::Error) -> bool {
        let in_number = matches!(self.pending.last(), Some(b'.' | b'e' | b'E' | b'+' | b'-'));
        !self.ended && (fault.is_eof() || in_number)
    }

    async fn enter(&mut self, opener: u8, closer: u8) -> Result<Container, SuiteError> {
        self.expect(opener).await?;
        Ok(Container {
            closer,
            started: false,
        })
    }

    async fn expect(&mut self, mark: u8) -> Result<(), SuiteError> {
        if self.peek().await? != Some(mark) {
            let at = self.reply.received() - self.pending.len() as u64;
            return Err(self.malformed(format!("expected `{}` at byte {at}", char::from(mark))));
        }
        self.pending.advance(1);
        Ok(())
    }

    /// The next byte that is not white space.
    async fn peek(&mut self) -> Result<Option<u8>, SuiteError> {
        loop {
            let blank = self.pending.len() - self.pending.trim_ascii_start().len();
            self.pending.advance(blank);
            if self.ended || !self.pending.is_empty() {
                return Ok(self.pending.first().copied());
            }
            self.read_more().await?;
        }
    }

    /// An unfinished value is parsed again from its start. Waiting for twice as much keeps that work linear.
    async fn read_more(&mut self) -> Result<(), SuiteError> {
        let wanted = 2 * self.pending.len();
        let mut text = BytesMut::from(&self.pending[..]);
        self.pending = Bytes::new();
        while !self.ended && text.len() <= wanted {
            match self.reply.next_chunk().await? {
                Some(chunk) if text.is_empty() => {
                    self.pending = chunk;
                    return Ok(());
                }
                Some(chunk) => text.extend_from_slice(&chunk),
                None => self.ended = true,
            }
        }
        self.pending = text.freeze();
        Ok(())
    }
}
