//! Every live command against Tomcat under load, on loopback.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crate::support::*;

pub const TOMCAT: [&str; 2] = [
    "org.apache.tomcat.embed:tomcat-embed-core:9.0.108",
    "org.apache.tomcat:tomcat-annotations-api:9.0.108",
];
const MAX_REQUESTS: usize = 5000;
const MAX_TIME: Duration = Duration::from_secs(120);

/// Sends requests until `done`, and gives their number. A failed one fails the test.
fn load(port: u16, done: &AtomicBool) -> usize {
    let began = Instant::now();
    let request = |_| {
        let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
        server.set_read_timeout(Some(MAX_TIME)).unwrap();
        let mut reply = String::new();
        server
            .write_all(b"GET / HTTP/1.0\r\n\r\n")
            .and_then(|()| server.read_to_string(&mut reply))
            .unwrap();
        assert!(
            reply.starts_with("HTTP/1.1 200") && reply.contains("sold Shop$Receipt@"),
            "{reply}"
        );
        thread::sleep(Duration::from_millis(2));
    };
    (0..MAX_REQUESTS)
        .take_while(|_| !done.load(Ordering::Relaxed) && began.elapsed() < MAX_TIME)
        .map(request)
        .count()
}

#[test]
fn tomcat_serves_every_request_while_it_is_examined() {
    let jars = maven_jars(&TOMCAT);
    let classes = tempfile::tempdir().unwrap();
    let mut javac = jdks().next().unwrap().tool("javac");
    // Tomcat's classes and manifest refer to things that it does not ship.
    javac
        .args(["-Xlint:all,-classfile,-path", "-Werror", "-cp", &jars, "-d"])
        .arg(classes.path());
    run(javac.arg(root().join("java/fixtures/server/Shop.java"))).success();

    for jdk in jdks().filter(|jdk| is_full_run() || jdk.release == newest_jdk().release) {
        let mut java = jdk.tool("java");
        java.args([
            "-cp",
            &format!("{jars}:{}", classes.path().display()),
            "Shop",
        ])
        .arg(classes.path());
        let mut server = Running::start(&mut java);
        let ready = server.wait_for("ready");
        let ((port, till), pid) = (ready.split_once(' ').unwrap(), server.pid());
        let ask = |arguments: &[&str]| {
            run(idhash().args(arguments).args(["--format", "json"]))
                .success()
                .json()
        };

        let done = AtomicBool::new(false);
        let requests: usize = thread::scope(|scope| {
            let clients = [(); 4].map(|()| scope.spawn(|| load(port.parse().unwrap(), &done)));
            assert_eq!(row_of(&ask(&["ps"]), &pid).unwrap()["main"], "Shop");
            let watched = ask(&["watch", &pid, "-d", "2", "--stacks"]);
            let receipts = number(&one_with(&watched["classes"], "name", "Shop$Receipt")["hashed"]);
            assert!(
                watched["hashes"]["mismatched"] == 0
                    && number(&watched["hashes"]["matched"]) >= receipts
            );
            assert!(
                one_with(&watched["stacks"], "class", "Shop$Receipt")["frames"]
                    .to_string()
                    .contains("doGet")
            );
            for flags in [&[][..], &["--via=agent"], &["--snapshot"], &["--live"]] {
                let census = ask(&[&["census", &pid], flags].concat());
                assert_eq!(
                    one_with(&census["classes"], "name", "Shop$Till")["hashed"],
                    1
                );
            }
            assert_eq!(
                ask(&["find", &pid, till])["matches"][0]["path"][0],
                "static Shop.TILL"
            );
            let locks = ask(&["locks", &pid]);
            let vault = &one_with(&locks["objects"], "class", "Shop$Vault")["header"];
            assert_eq!(vault["owner"]["name"], "main");
            done.store(true, Ordering::Relaxed);
            clients
                .into_iter()
                .map(|client| client.join().unwrap())
                .sum()
        });
        assert!(
            server
                .finish()
                .success()
                .stdout
                .ends_with(&format!("sales {requests}\n"))
        );
        println!("JDK {}: {requests} requests, none failed", jdk.release);
    }
}
