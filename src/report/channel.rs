//! How a process's reports reach `rocprof-guard run`.
//!
//! `run` listens on an abstract Unix socket, which has no file for the job to delete and no permissions for another
//! user to lack. Anyone on the machine can connect to it, so a message starts with a secret that only the job's
//! environment holds. Each message has a connection of its own: the guard keeps no descriptor that the program could
//! close and reuse. A process that cannot reach the socket, as on another machine, writes a file instead.
//!
//! A message is two lines: `<secret> <sender>`, then a [`Message`] as JSON.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use nix::errno::Errno;
use nix::sys::socket::{self, AddressFamily, SockFlag, SockType, UnixAddr, sockopt};
use nix::sys::time::TimeVal;
use serde::{Deserialize, Serialize};

use super::{Finding, Report};

/// `run` reads at once unless it is stopped, and the program must not stop with it.
const TIMEOUT: TimeVal = TimeVal::new(2, 0);

#[derive(Serialize, Deserialize)]
pub struct Message<'a> {
    /// It replaces the sender's earlier ones.
    pub report: Cow<'a, Report>,
    /// Findings for `run` to print now.
    pub to_print: Cow<'a, [Finding]>,
    /// Whether the sender prints the report's findings itself, as a nested `run` does.
    pub is_printed: bool,
}

impl<'a> Message<'a> {
    pub fn new(report: &'a Report, to_print: &'a [Finding]) -> Self {
        Self { report: Cow::Borrowed(report), to_print: to_print.into(), is_printed: false }
    }
}

/// One attempt of one `run`.
#[derive(Clone, Debug)]
pub struct Address {
    /// Public: it is in the socket's name and in reports.
    pub job: String,
    pub secret: String,
}

impl Address {
    pub fn socket_name(&self) -> String {
        format!("rocprof-guard-{}", self.job)
    }

    fn send(&self, sender_and_message: &[u8]) -> io::Result<Sent> {
        let socket = socket::socket(AddressFamily::Unix, SockType::Stream, SockFlag::SOCK_CLOEXEC, None)?;
        // It bounds `connect` too.
        socket::setsockopt(&socket, sockopt::SendTimeout, &TIMEOUT)?;
        socket::setsockopt(&socket, sockopt::ReceiveTimeout, &TIMEOUT)?;
        let address = UnixAddr::new_abstract(self.socket_name().as_bytes())?;
        while let Err(error) = socket::connect(socket.as_raw_fd(), &address) {
            if error != Errno::EINTR {
                return Err(error.into());
            }
        }
        let mut stream = UnixStream::from(socket);
        stream.write_all(&[self.secret.as_bytes(), sender_and_message].concat())?;
        Ok(Sent(stream))
    }
}

/// The connection of a message that `run` has been sent.
pub struct Sent(UnixStream);

impl Sent {
    /// For a process's last report: the job's next step may read or clean the output folder.
    /// `run` closes the connection once it has written the report there.
    pub fn wait_until_stored(mut self) {
        let _ = self.0.read_to_end(&mut Vec::new());
    }
}

/// What makes a process part of a job: the value of `ROCPROF_GUARD_SUPERVISED`, which launchers pass on.
#[derive(Clone, Debug)]
pub struct Ticket {
    pub address: Address,
    /// Those of the `run`s around that one, innermost first, for a process that outlives its own.
    pub enclosing: Vec<Address>,
    /// Where `run` looks for the reports that could not be sent.
    pub folder: PathBuf,
}

impl Ticket {
    pub const VARIABLE: &str = "ROCPROF_GUARD_SUPERVISED";

    pub fn from_environment() -> Option<Self> {
        Self::parse(&std::env::var(Self::VARIABLE).ok()?)
    }

    /// Reads `<job>.<secret>,...:<folder>`.
    pub fn parse(text: &str) -> Option<Self> {
        let (addresses, folder) = text.split_once(':')?;
        let mut addresses = addresses.split(',').map(|address| {
            let (job, secret) = address.split_once('.')?;
            Some(Address { job: job.to_owned(), secret: secret.to_owned() })
        });
        let address = addresses.next()??;
        Some(Self { address, enclosing: addresses.collect::<Option<_>>()?, folder: folder.into() })
    }

    pub fn addresses(&self) -> impl Iterator<Item = &Address> {
        [&self.address].into_iter().chain(&self.enclosing)
    }

    /// None if no `run` took the message.
    pub fn send(&self, message: &Message) -> Option<Sent> {
        let process = &message.report.process;
        let mut bytes = format!(" pid {} at {}\n", process.pid, process.started_ns.unwrap_or(0)).into_bytes();
        serde_json::to_writer(&mut bytes, message).ok()?;
        bytes.push(b'\n');
        self.addresses().find_map(|address| address.send(&bytes).ok())
    }
}

impl Display for Ticket {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let addresses: Vec<_> = self.addresses().map(|it| format!("{}.{}", it.job, it.secret)).collect();
        write!(out, "{}:{}", addresses.join(","), self.folder.display())
    }
}
