//! The value types of the configuration, each parsed from its text as typed.

use std::fmt;
use std::marker::PhantomData;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::time::Duration;

use llm::Effort;
use rpc::BaseUrl;
use secrecy::SecretString;
use serde::Deserialize;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{self, Deserializer, SeqAccess, Visitor};
use url::Url;

const MAX_DURATION: Duration = Duration::from_hours(365 * 24);

pub trait Scalar: Sized {
    /// Completes "`key` must be".
    const EXPECTED: &str;

    /// `text` is trimmed and not empty.
    fn parse_text(text: &str) -> Option<Self>;
}

/// A scalar that may be absent. An empty value counts as absent.
pub struct Optional<T>(pub Option<T>);

impl<T: Default + PartialEq + Copy> Optional<T> {
    /// Returns the value of a key for which 0, as in the Go gateways, selects the default.
    pub fn get_nonzero(&self) -> Option<T> {
        self.0.filter(|value| *value != T::default())
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Required<T>(pub T);

/// A list of at least `MIN_COUNT` scalars, or one scalar as a list of one.
pub struct OneOrMany<T, const MIN_COUNT: usize = 0>(pub Vec<T>);

struct ScalarVisitor<T> {
    is_required: bool,
    scalar_type: PhantomData<T>,
}

impl<'de, T: Scalar> Visitor<'de> for ScalarVisitor<T> {
    type Value = Option<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}{}", if self.is_required { "set to " } else { "" }, T::EXPECTED)
    }

    fn visit_none<E: de::Error>(self) -> Result<Option<T>, E> {
        if self.is_required { Err(E::custom("missing value")) } else { Ok(None) }
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Option<T>, D::Error> {
        deserializer.deserialize_str(self)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Option<T>, E> {
        match text.trim() {
            "" => self.visit_none(),
            text => T::parse_text(text).map(Some).ok_or_else(|| E::custom("invalid value")),
        }
    }
}

impl<'de, T: Scalar> Deserialize<'de> for Optional<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_option(ScalarVisitor { is_required: false, scalar_type: PhantomData }).map(Self)
    }
}

impl<'de, T: Scalar> Deserialize<'de> for Required<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = deserializer.deserialize_option(ScalarVisitor { is_required: true, scalar_type: PhantomData })?;
        value.map(Self).ok_or_else(|| de::Error::custom("missing value"))
    }
}

struct OneOrManyVisitor<T> {
    min_count: usize,
    scalar_type: PhantomData<T>,
}

impl<T> OneOrManyVisitor<T> {
    fn check_count<E: de::Error>(&self, items: Vec<T>) -> Result<Vec<T>, E> {
        if items.len() < self.min_count { Err(E::custom("too few values")) } else { Ok(items) }
    }
}

impl<'de, T: Scalar> Visitor<'de> for OneOrManyVisitor<T> {
    type Value = Vec<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}, or a {}list of them", T::EXPECTED, if self.min_count > 0 { "non-empty " } else { "" })
    }

    fn visit_none<E: de::Error>(self) -> Result<Vec<T>, E> {
        self.check_count(Vec::new())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
        let item = ScalarVisitor { is_required: false, scalar_type: PhantomData }.visit_str(text)?;
        self.check_count(Vec::from_iter(item))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, sequence: A) -> Result<Vec<T>, A::Error> {
        let items = Vec::<Required<T>>::deserialize(SeqAccessDeserializer::new(sequence))?;
        self.check_count(items.into_iter().map(|Required(item)| item).collect())
    }
}

impl<'de, T: Scalar, const MIN_COUNT: usize> Deserialize<'de> for OneOrMany<T, MIN_COUNT> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OneOrManyVisitor { min_count: MIN_COUNT, scalar_type: PhantomData }).map(Self)
    }
}

impl Scalar for String {
    const EXPECTED: &str = "a string";

    fn parse_text(text: &str) -> Option<Self> {
        Some(text.to_owned())
    }
}

impl Scalar for SecretString {
    const EXPECTED: &str = "a string; put it in quotes if it is one";

    fn parse_text(text: &str) -> Option<Self> {
        Some(text.into())
    }
}

impl Scalar for bool {
    const EXPECTED: &str = "true or false";

    fn parse_text(text: &str) -> Option<Self> {
        match text.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        }
    }
}

macro_rules! impl_integer_scalar {
    ($expected:literal: $($integer:ty),*) => {$(
        impl Scalar for $integer {
            const EXPECTED: &str = $expected;

            fn parse_text(text: &str) -> Option<Self> {
                text.replace('_', "").parse().ok()
            }
        }
    )*};
}

impl_integer_scalar!("an integer from 0 to 65535": u16);
impl_integer_scalar!("an integer from 0 to 4294967295": u32);
impl_integer_scalar!("a non-negative integer": u64, usize);
impl_integer_scalar!("an integer": i32);

impl Scalar for Duration {
    const EXPECTED: &str = "a number of seconds or a duration such as 90s or 5m, up to a year";

    fn parse_text(text: &str) -> Option<Self> {
        let seconds = text.parse().ok().and_then(|seconds| Self::try_from_secs_f64(seconds).ok());
        seconds.or_else(|| humantime::parse_duration(text).ok()).filter(|duration| *duration <= MAX_DURATION)
    }
}

impl Scalar for SocketAddr {
    const EXPECTED: &str = "an address such as 127.0.0.1:18089 or :18089";

    /// Without a host the address is loopback, never every interface.
    fn parse_text(text: &str) -> Option<Self> {
        let (host, port) = text.rsplit_once(':').unwrap_or(("", text));
        if host.is_empty() || host.eq_ignore_ascii_case("localhost") {
            return Some((Ipv4Addr::LOCALHOST, port.parse().ok()?).into());
        }
        text.to_socket_addrs().ok()?.next()
    }
}

impl Scalar for BaseUrl {
    const EXPECTED: &str = "an http:// or https:// URL without a password or query";

    fn parse_text(text: &str) -> Option<Self> {
        text.parse().ok()
    }
}

impl Scalar for Effort {
    const EXPECTED: &str = "a reasoning effort such as low, medium or high";

    fn parse_text(text: &str) -> Option<Self> {
        Self::from_name(text)
    }
}

/// A web origin, normalized as browsers send it.
pub struct Origin(pub String);

impl Scalar for Origin {
    const EXPECTED: &str = "an origin such as https://app.example.com";

    fn parse_text(text: &str) -> Option<Self> {
        let url = Url::parse(text).ok().filter(Url::has_host)?;
        Some(Self(url[..url::Position::AfterPort].to_owned()))
    }
}

/// The credential that a route forwards.
#[derive(Clone, Copy, PartialEq, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub enum RouteCredential {
    Client,
    None,
}

impl Scalar for RouteCredential {
    const EXPECTED: &str = "`client` or `none`";

    fn parse_text(text: &str) -> Option<Self> {
        text.parse().ok()
    }
}
