use rpc::{Client, ClientOptions, SetupError};

use crate::server::{TestServer, build_http_response};
use crate::timeout::join_with_timeout;

fn build_proxied_client(proxy: String) -> Result<Client, SetupError> {
    Client::new(ClientOptions { proxy: Some(proxy), ..ClientOptions::default() })
}

#[tokio::test]
async fn http_proxy_receives_call_and_proxy_credentials() {
    let (proxy, upstream) = (TestServer::start().await, TestServer::start().await);
    let client = build_proxied_client(format!("http://me:hunter2@{}", proxy.get_address())).unwrap();
    let read_request_head = async { proxy.accept_connection().await.read_request().await.0 };
    let (response, head) = join_with_timeout(client.call_unary(upstream.build_call()), read_request_head).await;
    assert!(head.starts_with(&format!("post http://{}/demo.echo/say ", upstream.get_address())), "{head}");
    assert!(head.contains(&"proxy-authorization: Basic bWU6aHVudGVyMg==".to_lowercase()), "{head}");
    assert!(!format!("{:?}", response.unwrap_err()).contains("hunter2"));
}

#[tokio::test]
async fn socks_proxy_relays_call() {
    for scheme in ["socks5", "socks5h"] {
        let (proxy, upstream) = (TestServer::start().await, TestServer::start().await);
        let client = build_proxied_client(format!("{scheme}://{}", proxy.get_address())).unwrap();
        let relay = async {
            let mut peer = proxy.accept_connection().await;
            assert_eq!(peer.read_bytes(3).await, [5, 1, 0]);
            peer.send_bytes(&[5, 0]).await;
            assert_eq!(peer.read_bytes(10).await[..8], [5, 1, 0, 1, 127, 0, 0, 1]);
            peer.send_bytes(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await;
            peer.read_request().await;
            peer.send_bytes(&build_http_response(200, "application/proto", "relayed")).await;
        };
        assert_eq!(join_with_timeout(client.call_unary(upstream.build_call()), relay).await.0.unwrap(), "relayed");
    }
}

#[test]
fn client_rejects_invalid_proxy_url() {
    for proxy in ["", "me:hunter2@localhost:8080", "ftp://localhost", "socks5://"] {
        assert_eq!(build_proxied_client(proxy.to_owned()).err(), Some(SetupError::Proxy), "{proxy}");
    }
}
