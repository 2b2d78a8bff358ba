//! The stand-in's end of a `send` or `fetch`. It always dials, so it opens no port.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;

use downbeat_core::Bytes;
use downbeat_protocol::{Role, Task};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::timeout;

use super::{OpenTie, owed};
use crate::model::TCP_BUFFER;

const CHUNK: usize = 16 << 10;

async fn dial(to: SocketAddr, token: u64) -> io::Result<TcpStream> {
    let socket = if to.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_recv_buffer_size(TCP_BUFFER as u32)?;
    let mut stream = socket.connect(to).await?;
    stream.set_nodelay(true)?;
    stream.write_u64(token).await?;
    Ok(stream)
}

impl OpenTie {
    /// It stops short without an error where the model's leg did, whose row says why.
    pub(super) async fn connect(&mut self, size: Bytes) -> Result<(), String> {
        let (token, real_sends) = (self.token, self.tie.real_sends);
        let role = if real_sends { Role::Source } else { Role::Sink };
        self.tie.session.until_booted().await;
        let to = self.listening(Task::Listen { token, role, size }).await?;
        let Self { tie, job, count, .. } = self;
        let (job, grace) = (job.as_mut().expect("it is listening"), tie.session.claim.grace.to_std());
        let carried = async {
            let mut stream = timeout(grace, dial(to, token)).await??;
            let mut buffer = vec![0; size.0.min(CHUNK as u64) as usize];
            while count.bytes < size.0 {
                let Some(owed) = owed(&mut tie.progress, count.bytes).await else { return Ok(false) };
                let chunk = &mut buffer[..owed.min(CHUNK as u64) as usize];
                match if real_sends { stream.read(chunk).await? } else { stream.write(chunk).await? } {
                    0 => return Err(io::Error::from(ErrorKind::UnexpectedEof)),
                    moved => count.bytes += moved as u64,
                }
            }
            // The sink confirms the last byte with one of its own.
            if real_sends { stream.write_u8(0).await } else { stream.read_u8().await.map(drop) }.map(|()| true)
        };
        let is_whole = tokio::select! {
            biased;
            carried = carried => carried.map_err(|why| format!("the stand-in's connection to {to} failed: {why}"))?,
            Err(why) = job.end() => return Err(why),
        };
        if is_whole {
            let _ = timeout(grace, job.end()).await;
        }
        Ok(())
    }
}
