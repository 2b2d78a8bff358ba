//! One question and its answer, over netlink or a daemon's control socket.

use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::path::Path;
use std::time::Duration;

use futures_util::StreamExt;
use netlink_packet_core::{
    DecodeError, Emitable, NLM_F_ACK, NLM_F_DUMP, NLM_F_REQUEST, NetlinkMessage, NetlinkPayload, ParseableParametrized,
};
use netlink_packet_generic::{GenlFamily, GenlHeader, GenlMessage};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg, sockopt};
use tokio::io::Interest;
use tokio::net::UnixDatagram;
use tokio::time::timeout;

/// hostapd answers `ENABLE` only once the driver has started, which may load its firmware.
const PATIENCE: Duration = Duration::from_secs(30);
/// Neither daemon gives a longer reply.
const REPLY: usize = 1 << 14;

#[derive(Debug)]
struct Nl80211 {
    command: u8,
    attributes: Vec<u8>,
}

impl GenlFamily for Nl80211 {
    fn family_name() -> &'static str {
        "nl80211"
    }

    fn command(&self) -> u8 {
        self.command
    }

    fn version(&self) -> u8 {
        1
    }
}

impl Emitable for Nl80211 {
    fn buffer_len(&self) -> usize {
        self.attributes.len()
    }

    fn emit(&self, buffer: &mut [u8]) {
        buffer[..self.attributes.len()].copy_from_slice(&self.attributes);
    }
}

impl ParseableParametrized<[u8], GenlHeader> for Nl80211 {
    fn parse_with_param(attributes: &[u8], header: GenlHeader) -> Result<Self, DecodeError> {
        Ok(Self { command: header.cmd, attributes: attributes.to_vec() })
    }
}

/// Gives the attributes of each message of the answer.
pub async fn nl80211(command: u8, dump: bool, attributes: Vec<u8>) -> io::Result<Vec<Vec<u8>>> {
    let (connection, mut handle, _) = genetlink::new_connection()?;
    let mut request = NetlinkMessage::from(GenlMessage::from_payload(Nl80211 { command, attributes }));
    request.header.flags = NLM_F_REQUEST | if dump { NLM_F_DUMP } else { NLM_F_ACK };
    let asking = async {
        let (mut replies, mut answer) = (handle.request(request).await.map_err(io::Error::other)?, Vec::new());
        while let Some(reply) = replies.next().await {
            match reply.map_err(io::Error::other)?.payload {
                NetlinkPayload::InnerMessage(message) => answer.push(message.payload.attributes),
                NetlinkPayload::Error(error) if error.code.is_some() => return Err(error.to_io()),
                _ => {}
            }
        }
        Ok(answer)
    };
    tokio::select! {
        biased;
        answer = timeout(PATIENCE, asking) => answer?,
        () = connection => Err(io::ErrorKind::BrokenPipe.into()),
    }
}

/// Gives the reply, and the id of the process that made it.
pub async fn control(path: &Path, command: &str) -> io::Result<(String, Option<i32>)> {
    let socket = UnixDatagram::unbound()?;
    // This also gives the socket a name, to which the daemon can reply (unix(7), "Autobind feature").
    sockopt::set_socket_passcred(&socket, true)?;
    socket.connect(path)?;
    let receive = || {
        let (mut reply, mut space) = (vec![0; REPLY], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmCredentials(1))]);
        let mut extras = RecvAncillaryBuffer::new(&mut space);
        let length = recvmsg(&socket, &mut [IoSliceMut::new(&mut reply)], &mut extras, RecvFlags::empty())?.bytes;
        let sender = extras.drain().find_map(|extra| match extra {
            RecvAncillaryMessage::ScmCredentials(sender) => Some(sender.pid.as_raw_pid()),
            _ => None,
        });
        Ok((String::from_utf8_lossy(&reply[..length]).into_owned(), sender))
    };
    let asking = async {
        socket.send(command.as_bytes()).await?;
        socket.async_io(Interest::READABLE, receive).await
    };
    timeout(PATIENCE, asking).await?
}
