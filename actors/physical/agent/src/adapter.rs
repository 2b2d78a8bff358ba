//! Where a member's test traffic enters and leaves its machine.
//!
//! A wireless laptop's is held to its radio, whose address comes and goes. While it is off the air a connection waits, as
//! one does whose SYN is lost.

use std::cell::Cell;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use downbeat_client::Dialer;
use downbeat_platform::station::is_wireless;
use downbeat_protocol::{Claim, Report};
use socket2::{Domain, Socket, Type};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::{Instant, sleep};

use crate::addresses;
use crate::reporter::Reporter;
use crate::wifi::{Link, property};

/// As long as Linux sends a SYN again (tcp_syn_retries).
const PATIENCE: Duration = Duration::from_secs(127);
/// How long a host may be out of reach of a laptop that is on the air.
const UNREACHABLE: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(200);

pub struct Adapter {
    /// The interface of a wireless laptop, on Linux.
    pub radio: Option<String>,
    stated: Option<IpAddr>,
    /// As the conductor knows it.
    address: Cell<IpAddr>,
    reporter: Reporter,
}

impl Adapter {
    /// `control_address` is where the conductor reached the machine.
    pub fn find(claim: &Claim, control_address: IpAddr, reporter: Reporter) -> Result<Self, String> {
        let radio = if claim.wireless && !claim.gear { radio(claim, control_address)? } else { None };
        let on_radio = radio.as_deref().and_then(|radio| addresses::of(radio).first().copied());
        let address = Cell::new(claim.address.or(on_radio).unwrap_or(control_address));
        Ok(Self { radio, stated: claim.address, address, reporter })
    }

    /// The last that it had.
    pub fn address(&self) -> IpAddr {
        self.address.get()
    }

    /// Says whether it has an address. The conductor hears of a new one before anything that is sent later.
    pub fn refresh(&self) -> bool {
        let Some(radio) = &self.radio else { return true };
        let own = addresses::of(radio);
        let Some(address) = self.stated.filter(|stated| own.contains(stated)).or(own.first().copied()) else {
            return false;
        };
        if self.address.replace(address) != address {
            self.reporter.send(Report::Address(address));
        }
        true
    }

    async fn is_on_air(&self) -> bool {
        let Some(radio) = &self.radio else { return true };
        Link::all(radio).await.is_ok_and(|links| !links.is_empty()) && self.refresh()
    }

    /// A socket that uses only the radio, if there is one.
    pub fn socket(&self, like: IpAddr, kind: Type) -> io::Result<Socket> {
        let socket = Socket::new(Domain::for_address((like, 0).into()), kind, None)?;
        socket.set_nonblocking(true)?;
        #[cfg(target_os = "linux")]
        if let Some(radio) = self.radio.as_ref().filter(|_| !like.is_loopback()) {
            socket.bind_device(Some(radio.as_bytes()))?;
        }
        Ok(socket)
    }

    pub fn radio_index(&self) -> Option<u32> {
        property(self.radio.as_ref()?, "ifindex").ok()?.parse().ok()
    }

    /// What such a socket binds to.
    pub fn local(&self) -> IpAddr {
        match self.address() {
            address if self.radio.is_none() => address,
            IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
            IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
        }
    }

    pub async fn listen(&self, backlog: u32) -> io::Result<TcpListener> {
        let start = Instant::now();
        while !self.is_on_air().await {
            if start.elapsed() > PATIENCE {
                return Err(off_the_air());
            }
            sleep(POLL).await;
        }
        let socket = TcpSocket::from_std_stream(self.socket(self.address(), Type::STREAM)?.into());
        socket.bind((self.local(), 0).into())?;
        socket.listen(backlog)
    }
}

impl Dialer for Adapter {
    type Stream = TcpStream;

    async fn connect(&self, to: SocketAddr) -> io::Result<TcpStream> {
        let (start, mut off_air) = (Instant::now(), Instant::now());
        loop {
            // Without an address of its own, the radio would borrow another interface's.
            let has_source =
                self.radio.as_ref().is_none_or(|radio| to.ip().is_loopback() || addresses::has(radio, to.is_ipv4()));
            let attempt =
                async { TcpSocket::from_std_stream(self.socket(to.ip(), Type::STREAM)?.into()).connect(to).await };
            let why = match if has_source { attempt.await } else { Err(ErrorKind::AddrNotAvailable.into()) } {
                Err(why) if self.radio.is_some() && is_unreachable(&why) => why,
                result => return result.and_then(|stream| stream.set_nodelay(true).map(|()| stream)),
            };
            if !self.is_on_air().await {
                off_air = Instant::now();
                if start.elapsed() > PATIENCE {
                    return Err(off_the_air());
                }
            } else if off_air.elapsed() > UNREACHABLE || start.elapsed() > PATIENCE {
                return Err(io::Error::new(why.kind(), format!("{why}, over its radio")));
            }
            sleep(POLL).await;
        }
    }
}

fn off_the_air() -> io::Error {
    let why = format!("it was off the air, or without an address, for {} s", PATIENCE.as_secs());
    io::Error::new(ErrorKind::NetworkDown, why)
}

fn is_unreachable(error: &io::Error) -> bool {
    use ErrorKind::{AddrNotAvailable, HostUnreachable, NetworkDown, NetworkUnreachable};
    matches!(error.kind(), AddrNotAvailable | HostUnreachable | NetworkDown | NetworkUnreachable)
}

/// The radio that the lab file names, or that has the address that it gives, or else the one that is in use.
fn radio(claim: &Claim, control_address: IpAddr) -> Result<Option<String>, String> {
    if let Some(named) = &claim.interface {
        return Ok(Some(named.clone()).filter(|named| is_wireless(named)));
    }
    let (interfaces, known) = (addresses::all(), claim.address.unwrap_or(control_address));
    match interfaces.iter().find(|(_, own)| own.contains(&known)) {
        Some((name, _)) if is_wireless(name) => return Ok(Some(name.clone())),
        // An agent on loopback stands in for a laptop.
        _ if known.is_loopback() => return Ok(None),
        Some(_) if claim.address.is_some() => return Ok(None),
        _ => {}
    }
    let mut radios: Vec<_> = interfaces.into_iter().filter(|(name, _)| is_wireless(name)).collect();
    if radios.iter().any(|(_, own)| !own.is_empty()) {
        radios.retain(|(_, own)| !own.is_empty());
    }
    let mut names: Vec<_> = radios.into_iter().map(|(name, _)| name).collect();
    names.sort();
    match &*names {
        [_, _, ..] => Err(format!("it has the radios `{}`; say which with `interface`", names.join("` and `"))),
        _ => Ok(names.pop()),
    }
}
