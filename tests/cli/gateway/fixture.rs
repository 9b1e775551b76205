//! A gateway process with a temporary home directory and an in-process stub as its upstream.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use reqwest::{Method, RequestBuilder};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use store::{RequestFilter, RequestRow, Store};
use stub::Stub;
use tokio::sync::watch;

use super::timeout::{TIMEOUT, await_with_timeout, wait_for_exit_status, wait_for_output};
use crate::support::{GATEWAY, ServerProcess, TempHome};

pub const DEVIN_TOKEN: &str = "devin-dummy-4f1c9a7e2b";

pub struct GatewayFixture {
    pub home: TempHome,
    pub stub: Stub,
    pub gateway: GatewayProcess,
}

impl GatewayFixture {
    pub async fn new(config: &str) -> Self {
        Self::with_stub(stub::Config::default(), config).await
    }

    /// `config` is appended to the `devin` keys that select the stub, so it may start with more indented `devin` keys.
    pub async fn with_stub(stub_config: stub::Config, config: &str) -> Self {
        // All tests share this process, and together they open thousands of sockets.
        rlimit::increase_nofile_limit(1 << 16).unwrap();
        let (home, stub) = (TempHome::new(), stub_config.start().await.unwrap());
        write_config(&home, &stub, config);
        let gateway = GatewayProcess::spawn_process(&mut home.build_command(GATEWAY));
        let fixture = Self { home, stub, gateway };
        fixture.gateway.wait_for_catalog().await;
        fixture
    }

    pub fn write_config(&self, config: &str) {
        write_config(&self.home, &self.stub, config);
    }

    pub fn get_state_directory(&self) -> PathBuf {
        self.home.resolve_path(".local/state/devin-2api")
    }

    pub fn get_database_path(&self) -> PathBuf {
        self.get_state_directory().join("devin-2api.db")
    }

    /// Runs a subcommand without blocking the stub, and returns its exit code and stdout.
    pub async fn run_subcommand(&self, args: &[&str]) -> (i32, String) {
        run_command(self.home.build_command(GATEWAY).args(args)).await
    }

    pub async fn create_token(&self, args: &[&str]) -> String {
        let (exit_code, key) = self.run_subcommand(&[&["token", "create"], args].concat()).await;
        assert_eq!(exit_code, 0);
        key.trim().to_owned()
    }

    pub async fn restart_gateway(&mut self) {
        self.gateway.stop_process().await;
        self.gateway = GatewayProcess::spawn_process(&mut self.home.build_command(GATEWAY));
    }

    /// Stops the gateway and returns the stored request rows, oldest first.
    pub async fn stop_and_read_rows(&mut self) -> Vec<RequestRow> {
        self.gateway.stop_process().await;
        self.read_rows()
    }

    pub fn read_rows(&self) -> Vec<RequestRow> {
        let filter = RequestFilter { limit: Some(500), ..RequestFilter::default() };
        let mut rows = Store::open(&self.get_state_directory()).unwrap().list_requests(&filter).unwrap().requests;
        rows.reverse();
        rows
    }
}

fn write_config(home: &TempHome, stub: &Stub, config: &str) {
    home.write_file(
        ".config/devin-2api/config.yaml",
        format!("devin:\n  base_url: {}\n  token: {DEVIN_TOKEN}\n{config}\n", stub.url()),
    );
}

pub async fn run_command(command: &mut Command) -> (i32, String) {
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let output = tokio::task::spawn_blocking(|| wait_for_output(child)).await.unwrap();
    // The harness shows this only if the test fails.
    eprint!("{}", String::from_utf8_lossy(&output.stderr));
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}

pub struct GatewayProcess {
    pub server: ServerProcess,
    http_client: reqwest::Client,
    log: watch::Receiver<String>,
}

impl GatewayProcess {
    pub fn spawn_process(command: &mut Command) -> Self {
        let mut server = ServerProcess::spawn_server(command.stderr(Stdio::piped()));
        let stderr = BufReader::new(server.child.stderr.take().unwrap());
        let (log_sender, log) = watch::channel(String::new());
        std::thread::spawn(move || {
            stderr.lines().map_while(Result::ok).for_each(|line| log_sender.send_modify(|log| *log += &(line + "\n")));
        });
        Self { server, http_client: build_http_client(), log }
    }

    pub fn build_request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http_client.request(method, format!("{}{path}", self.server.url))
    }

    pub fn build_get(&self, path: &str) -> RequestBuilder {
        self.build_request(Method::GET, path)
    }

    pub fn build_post(&self, path: &str) -> RequestBuilder {
        self.build_request(Method::POST, path).header("content-type", "application/json")
    }

    pub async fn get_json(&self, path: &str) -> Value {
        fetch_json(self.build_get(path)).await
    }

    /// Loads the catalog if the gateway allows anonymous access, so that it is not fetched during a test.
    async fn wait_for_catalog(&self) {
        self.build_get("/v1/models").send().await.unwrap();
    }

    /// Waits until the log contains `text`, and returns the full log.
    pub async fn wait_for_log(&self, text: &str) -> String {
        let mut log = self.log.clone();
        match tokio::time::timeout(TIMEOUT, log.wait_for(|log| log.contains(text))).await {
            Ok(Ok(log)) => log.clone(),
            _ => panic!("the log did not contain {text:?} within {TIMEOUT:?}:\n{}", *self.log.borrow()),
        }
    }

    pub fn close_connections(&mut self) {
        self.http_client = build_http_client();
    }

    pub fn send_signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.server.child), signal).unwrap();
    }

    /// Sends SIGTERM, waits for the process to exit, and returns the full log.
    pub async fn stop_process(&mut self) -> String {
        self.send_signal(Signal::TERM);
        self.wait_for_exit().await
    }

    pub async fn wait_for_exit(&mut self) -> String {
        await_with_timeout("the gateway to close stderr", async { while self.log.changed().await.is_ok() {} }).await;
        assert!(wait_for_exit_status(&mut self.server.child).success(), "{}", *self.log.borrow());
        self.log.borrow().clone()
    }
}

pub fn build_http_client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().timeout(TIMEOUT).tls_certs_only([]).build().unwrap()
}

pub async fn fetch_status(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

pub async fn fetch_json(request: RequestBuilder) -> Value {
    serde_json::from_slice(&request.send().await.unwrap().bytes().await.unwrap()).unwrap()
}
