//! Systems without network namespaces, where a run that emulates anything is refused.

use std::any::Any;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::Command;
use std::task::Context;
use std::time::Duration;

pub const CAN_EMULATE: bool = false;

pub fn enter_namespace(_: &str, _: &Path) -> bool {
    false
}

pub enum Handover {}

impl Handover {
    pub fn prepare(_: &mut Command) -> io::Result<(Self, Box<dyn Any>)> {
        Err(ErrorKind::Unsupported.into())
    }

    pub fn receive(&self) -> Option<Result<Interface, String>> {
        match *self {}
    }
}

pub enum Interface {}

impl Interface {
    pub fn poll_readable(&self, _: &mut Context) -> bool {
        match *self {}
    }

    pub fn read(&self, _: &mut [u8]) -> io::Result<usize> {
        match *self {}
    }

    pub fn write(&self, _: &[u8]) {
        match *self {}
    }
}

pub fn expect_many_sockets() {}

pub struct Alarm;

impl Alarm {
    pub fn new() -> io::Result<Self> {
        Ok(Self)
    }

    pub async fn sleep(&mut self, time: Duration) {
        tokio::time::sleep(time).await;
    }
}
