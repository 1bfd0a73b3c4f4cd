use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::time::Duration;

use perilune::Budget;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{LocalSet, spawn_local};

const CALLS: usize = 10_000;
/// Long enough never to pass.
const PATIENT: u64 = 600_000;

struct Client {
    stream: BufReader<TcpStream>,
    replies: HashMap<String, String>,
}

impl Client {
    async fn send(&mut self, request: String) {
        self.stream.write_all(format!("{request}\n").as_bytes()).await.unwrap();
    }

    async fn reply_to(&mut self, id: &str) -> String {
        while !self.replies.contains_key(id) {
            let mut line = String::new();
            self.stream.read_line(&mut line).await.unwrap();
            let (id, reply) = line.trim_end().split_once(' ').unwrap();
            self.replies.insert(id.into(), reply.into());
        }
        self.replies.remove(id).unwrap()
    }

    async fn count_listeners(&mut self) -> String {
        self.send(format!("count {PATIENT} count")).await;
        self.reply_to("count").await
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Answers,
    Throws,
    IsCancelled,
    WaitsTooLong,
    SpinsTooLong,
}

fn fate(id: usize) -> Fate {
    match id % 100 {
        0 => Fate::SpinsTooLong,
        1..10 => Fate::WaitsTooLong,
        10..20 => Fate::IsCancelled,
        20..40 => Fate::Throws,
        _ => Fate::Answers,
    }
}

async fn interleave(mut client: Client) {
    for id in 0..CALLS {
        let request = match fate(id) {
            Fate::Answers | Fate::IsCancelled => format!("{PATIENT} listen {id} heard *"),
            Fate::Throws => format!("{PATIENT} expect {id}"),
            Fate::WaitsTooLong => "20 listen".into(),
            Fate::SpinsTooLong => "20 spin".into(),
        };
        client.send(format!("{id} {request}")).await;
    }
    let (late, waiting): (Vec<_>, Vec<_>) =
        (0..CALLS).partition(|&id| matches!(fate(id), Fate::WaitsTooLong | Fate::SpinsTooLong));
    for id in late {
        assert_eq!(client.reply_to(&id.to_string()).await, "timeout");
    }
    // A slice may end before a call has begun to wait, so each gets another turn after they have all been counted.
    let all = format!("ok {}", waiting.len());
    for turn in 0.. {
        let count = client.count_listeners().await;
        if count == all {
            break;
        }
        assert!(turn < 1000, "{count}, and not {all}");
    }
    let (cancelled, waiting): (Vec<_>, Vec<_>) = waiting.into_iter().partition(|&id| fate(id) == Fate::IsCancelled);
    for id in &cancelled {
        client.send(format!("{id} cancel")).await;
    }
    for id in &cancelled {
        assert_eq!(client.reply_to(&id.to_string()).await, "cancelled");
    }
    assert_eq!(client.count_listeners().await, format!("ok {}", waiting.len()));
    client.send(format!("publish {PATIENT} publish news")).await;
    for id in waiting {
        let expected = match fate(id) {
            Fate::Throws => format!("error wanted {id}, not news"),
            _ => format!("ok {id} heard news"),
        };
        assert_eq!(client.reply_to(&id.to_string()).await, expected);
    }
    assert_eq!(client.count_listeners().await, "ok 0");
}

#[tokio::test]
async fn ten_thousand_calls_interleave_and_each_meets_its_own_fate() {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let stream = BufReader::new(TcpStream::connect(listener.local_addr().unwrap()).await.unwrap());
    // Nothing here may depend on the machine's speed. With the shortest slices, calls time out wherever they can pause.
    let lua = super::runtime().unwrap();
    lua.set_time_limit(None).unwrap();
    lua.set_cleanup_grace(Duration::from_millis(PATIENT));
    lua.set_async_slice(Some(Budget::Steps(1)));
    let run = async {
        spawn_local(super::serve(listener, lua));
        interleave(Client { stream, replies: HashMap::new() }).await;
    };
    LocalSet::new().run_until(run).await;
}
