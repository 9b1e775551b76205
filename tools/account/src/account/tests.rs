use std::fs;

use tempfile::TempDir;

use super::*;

const LOGIN_SERVER_URL: &str = "https://team.example";

struct LoginFixture(TempDir);

impl LoginFixture {
    fn from_content(content: impl AsRef<[u8]>) -> Self {
        let fixture = Self(TempDir::new().unwrap());
        fs::write(fixture.get_file_path(), content).unwrap();
        fixture
    }

    fn get_file_path(&self) -> PathBuf {
        self.0.path().join("credentials.toml")
    }

    fn discover_account(&self, requested_base_url: Option<&str>) -> Account {
        let origin = CredentialOrigin::DefaultFiles(vec![self.0.path().join("absent.toml"), self.get_file_path()]);
        Account::with_origin(origin, requested_base_url.map(|url| url.parse().unwrap()))
    }
}

fn load_token(account: &Account) -> String {
    account.load_credential().unwrap().token().expose_secret().to_owned()
}

fn build_token_account(token: &str) -> Account {
    Account::new(Login::Token(token.into()), None)
}

#[test]
fn credential_signs_with_doubled_token_and_default_identity() {
    let credential = build_token_account("ab-cd").load_credential().unwrap();
    let call = credential.build_call("/a.B/C", "");
    assert_eq!(call.headers["authorization"], "Basic ab-cd-ab-cd");
    assert_eq!(call.base_url.as_str(), DEFAULT_BASE_URL);
    let metadata = credential.build_metadata(&ClientIdentity::default());
    assert_eq!([metadata.api_key, metadata.ide_name, metadata.f], ["ab-cd", "devin-2api", ""]);
    assert!(!format!("{credential:?} {:?} {:?}", call.headers, build_token_account("ab-cd")).contains("ab-cd"));
}

#[test]
fn credential_trims_and_validates_token() {
    assert_eq!(load_token(&build_token_account(" eyJh.eyJi.c\r\n")), "devin-session-token$eyJh.eyJi.c");
    assert_eq!(load_token(&build_token_account("\u{feff} sk-ws-01\n")), "sk-ws-01");
    for invalid_token in ["", "Bearer abc", "abc\r\nx-injected: 1", "é"] {
        assert_eq!(
            build_token_account(invalid_token).load_credential(),
            Err(Error::InvalidToken(TokenSource::Explicit))
        );
    }
}

#[test]
fn credentials_file_accepts_bom_crlf_and_mixed_case() {
    let content =
        format!("\u{feff}\r\n# mine\r\nWindsurf_API_Key = 'one'\r\nAPI_SERVER_URL = \" {LOGIN_SERVER_URL}/\"\r\nx = 1");
    let credential = LoginFixture::from_content(content).discover_account(None).load_credential().unwrap();
    assert_eq!((credential.token().expose_secret(), credential.base_url().as_str()), ("one", LOGIN_SERVER_URL));
}

#[test]
fn account_detects_changed_and_deleted_file() {
    let fixture = LoginFixture::from_content("windsurf_api_key = 'one'");
    let account = fixture.discover_account(None);
    assert_eq!(load_token(&account), "one");
    fs::write(fixture.get_file_path(), "windsurf_api_key = 'longer'").unwrap();
    assert_eq!(load_token(&account), "longer");
    fs::remove_file(fixture.get_file_path()).unwrap();
    assert_eq!(account.load_credential(), Err(Error::NotLoggedIn));
}

#[test]
fn invalidation_reloads_file_with_unchanged_version() {
    let fixture = LoginFixture::from_content("windsurf_api_key = 'one'");
    let account = fixture.discover_account(None);
    let first_credential = account.load_credential().unwrap();
    let modified_time = fs::metadata(fixture.get_file_path()).unwrap().modified().unwrap();
    fs::write(fixture.get_file_path(), "windsurf_api_key = 'two'").unwrap();
    fs::File::options().write(true).open(fixture.get_file_path()).unwrap().set_modified(modified_time).unwrap();
    assert_eq!(load_token(&account), "one");
    account.invalidate_credential(&first_credential);
    assert_eq!(load_token(&account), "two");
}

#[test]
fn file_error_names_path_and_omits_content() {
    let cases = [
        ("\nwindsurf_api_key = hunter2", "line 2 is not valid TOML"),
        ("windsurf_api_key = ['hunter2']", "windsurf_api_key is not a string"),
        ("api_key = 'hunter2'", "windsurf_api_key is missing"),
        ("windsurf_api_key = 'k'\napi_server_url = 'https://me:hunter2@x'", "api_server_url: the base URL"),
        ("windsurf_api_key = 'hunter2 '''", "line 1"),
    ];
    for (content, expected) in cases {
        let error = LoginFixture::from_content(content).discover_account(None).load_credential().unwrap_err();
        assert!(error.to_string().contains(&format!("credentials.toml: {expected}")), "{error}");
        assert!(!format!("{error:?}").contains("hunter2"), "{error}");
    }
}

#[test]
fn discovered_login_rejects_foreign_base_url() {
    let fixture = LoginFixture::from_content(format!("windsurf_api_key = 'k'\napi_server_url = '{LOGIN_SERVER_URL}'"));
    for allowed_url in [LOGIN_SERVER_URL, DEFAULT_BASE_URL] {
        assert_eq!(
            fixture.discover_account(Some(allowed_url)).load_credential().unwrap().base_url().as_str(),
            allowed_url
        );
    }
    for foreign_url in ["http://127.0.0.1:48090", "http://team.example", "https://team.example:8443"] {
        assert!(
            matches!(fixture.discover_account(Some(foreign_url)).load_credential(), Err(Error::ForeignUpstream { .. })),
            "{foreign_url}"
        );
        let explicit_file_account = Account::new(Login::File(fixture.get_file_path()), foreign_url.parse().ok());
        assert_eq!(explicit_file_account.load_credential().unwrap().base_url().as_str(), foreign_url);
    }
}
