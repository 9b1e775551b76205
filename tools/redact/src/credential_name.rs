//! Detects credential fields by name.

/// Whether `name`, of a field, a map key or a header, denotes a credential. This also covers fields of future schemas.
pub fn is_credential_name(name: &str) -> bool {
    const SUFFIXES: &[&str] = &[
        "accesskey",
        "accesstoken",
        "apikey",
        "apitoken",
        "authorization",
        "authtoken",
        "bearertoken",
        "cookie",
        "idtoken",
        "jwt",
        "passphrase",
        "password",
        "privatekey",
        "refreshtoken",
        "secret",
        "secretkey",
        "sessiontoken",
    ];
    let name = name.replace(['_', '-'], "").to_ascii_lowercase();
    // As a suffix, `token` would also match `page_token`.
    name == "token" || SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}
