//! The receiving end of the channel that the job's processes report on. `report::channel` describes it.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::thread;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rocprof_guard::report::Finding;
use rocprof_guard::report::channel::{Address, Message};
use rocprof_guard::rules;

/// How many connections are accepted between reads, and how many may wait without having shown the secret.
const BATCH: usize = 128;
/// More connections than the kernel queues. The bound keeps a flood from holding up the verdict.
const LARGEST_BACKLOG: usize = 1 << 16;

pub struct Listener {
    pub address: Address,
    socket: UnixListener,
    /// In order of arrival, which keeps each sender's messages in order.
    connections: Vec<Connection>,
    /// The senders whose last message could not be read, and why.
    unread: BTreeMap<String, String>,
}

struct Connection {
    stream: UnixStream,
    received: Vec<u8>,
    has_secret: bool,
    is_closed: bool,
}

impl Listener {
    pub fn open() -> io::Result<Self> {
        let random = || getrandom::u64().map(|number| format!("{number:016x}")).map_err(io::Error::other);
        let address = Address { job: random()?, secret: random()? + &random()? };
        let socket = UnixListener::bind_addr(&SocketAddr::from_abstract_name(address.socket_name())?)?;
        socket.set_nonblocking(true)?;
        Ok(Self { address, socket, connections: Vec::new(), unread: BTreeMap::new() })
    }

    /// Runs `wait`, and meanwhile hands `receive` every message that is sent before it returns.
    pub fn listen_during<R>(
        &mut self,
        mut receive: impl FnMut(Message) + Send,
        wait: impl FnOnce() -> R,
    ) -> io::Result<R> {
        let (stop, keep_going) = io::pipe()?;
        Ok(thread::scope(|scope| {
            scope.spawn(|| {
                while self.sleep(&stop) {
                    self.take_batch(&mut receive);
                }
                let _ = (0..LARGEST_BACKLOG / BATCH).find(|_| self.take_batch(&mut receive) == 0);
            });
            let _keep_going = keep_going;
            wait()
        }))
    }

    /// Stops listening. A report that arrived in part may have held a failure.
    pub fn close(mut self) -> Vec<Finding> {
        for connection in std::mem::take(&mut self.connections) {
            self.decode(&connection, &mut |_| {});
        }
        let finding = |(sender, cause): (String, String)| {
            let process = sender.split(" at ").next().unwrap_or_default();
            Finding::new(rules::INCOMPLETE, format!("the last report of {process} {cause}"))
        };
        self.unread.into_iter().map(finding).collect()
    }

    /// Waits for something to read. False once `stop` is closed.
    fn sleep(&self, stop: &impl AsFd) -> bool {
        let streams = self.connections.iter().map(|connection| connection.stream.as_fd());
        let all = [stop.as_fd(), self.socket.as_fd()].into_iter().chain(streams);
        let mut polled: Vec<_> = all.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        poll(&mut polled, PollTimeout::NONE).is_err() || polled[0].any() == Some(false)
    }

    /// Never blocks, so that no sender holds up another. Returns how many connections were new.
    fn take_batch(&mut self, receive: &mut impl FnMut(Message)) -> usize {
        let mut connections = std::mem::take(&mut self.connections);
        let known = connections.len();
        connections.extend(self.socket.incoming().take(BATCH).map_while(|stream| {
            let stream = stream.ok().filter(|stream| stream.set_nonblocking(true).is_ok())?;
            Some(Connection { stream, received: Vec::new(), has_secret: false, is_closed: false })
        }));
        let accepted = connections.len() - known;
        for mut connection in connections {
            connection.read(self.address.secret.as_bytes());
            // A child that was forked meanwhile can hold the connection open, so the last newline ends it too.
            match connection.is_closed || memchr::memchr_iter(b'\n', &connection.received).count() == 2 {
                true => self.decode(&connection, receive),
                false => self.connections.push(connection),
            }
        }
        // Of too many that have not sent the secret, the oldest are closed. A process of the job then writes a file.
        let mut silent = self.connections.iter().filter(|connection| !connection.has_secret).count();
        self.connections.retain(|connection| {
            silent -= usize::from(!connection.has_secret);
            connection.has_secret || silent < BATCH
        });
        accepted
    }

    fn decode(&mut self, connection: &Connection, receive: &mut impl FnMut(Message)) {
        if !connection.has_secret {
            return;
        }
        let mut lines = connection.received.splitn(2, |&byte| byte == b'\n');
        let sender = String::from_utf8_lossy(lines.next().unwrap_or_default().trim_ascii()).into_owned();
        match serde_json::from_slice(lines.next().unwrap_or_default()) {
            Ok(message) => {
                self.unread.remove(&sender);
                receive(message);
            }
            Err(error) if error.is_eof() => drop(self.unread.insert(sender, "was cut short".to_owned())),
            Err(error) => drop(self.unread.insert(sender, format!("cannot be read: {error}"))),
        }
    }
}

impl Connection {
    /// Takes what has arrived. From a sender that lacks the secret, it takes no more than the secret's length.
    fn read(&mut self, secret: &[u8]) {
        let has_ended = |read: io::Result<usize>| !read.is_err_and(|it| it.kind() == ErrorKind::WouldBlock);
        if !self.has_secret {
            let missing = (secret.len() - self.received.len()) as u64;
            self.is_closed = has_ended((&self.stream).take(missing).read_to_end(&mut self.received));
            if self.received != secret {
                return;
            }
            self.has_secret = true;
            self.received.clear();
        }
        self.is_closed = has_ended((&self.stream).read_to_end(&mut self.received));
    }
}
