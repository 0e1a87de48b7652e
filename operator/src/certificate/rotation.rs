//! Decides what the Secret should hold. A new CA is trusted for a while before its certificate is served, and
//! the old one for long after, so no replica and no API server is ever out of step.

use k8s_openapi::ByteString;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose, date_time_ymd,
};
use std::{collections::BTreeMap, time::Duration};

pub const CERTIFICATE: &str = "tls.crt";
pub const KEY: &str = "tls.key";
const CA: &str = "ca.crt";
/// This file gives the certificate's expiry, in seconds since the Unix epoch.
const EXPIRES: &str = "expires";
/// The prefix of the staged files, whose CA is trusted and whose certificate is not served yet.
const STAGED: &str = "next.";
const PREVIOUS_CA: &str = "previous.ca.crt";
/// A certificate is valid from this long ago, for API servers whose clocks are behind.
const BACKDATED: Duration = Duration::from_secs(3600);
/// Every API server has a new `caBundle` within this time.
const LONGEST_SETTLING: Duration = Duration::from_secs(600);
/// The certificate is checked this many times in what is left of its life, with pauses within the limits below.
const CHECKS_PER_LIFETIME: u32 = 30;
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// The Secret's data, by file name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Files(pub BTreeMap<String, ByteString>);

pub struct Rotation {
    pub host: String,
    pub lifetime: Duration,
}

impl Files {
    /// A missing file reads as empty.
    pub fn get(&self, name: &str) -> Vec<u8> {
        self.0.get(name).map(|file| file.0.clone()).unwrap_or_default()
    }

    /// The CAs to trust: the previous one, the current one and the staged one.
    pub fn bundle(&self) -> ByteString {
        ByteString([PREVIOUS_CA, CA, &format!("{STAGED}{CA}")].map(|name| self.get(name)).concat())
    }

    pub fn expires(&self) -> Option<u64> {
        String::from_utf8(self.get(EXPIRES)).ok()?.parse().ok()
    }

    /// Until the current certificate or the staged one expires, whichever is first.
    pub fn time_left(&self, now: Duration) -> Option<Duration> {
        let first = [self.expires(), self.promoted().expires()].into_iter().flatten().min()?;
        Some(Duration::from_secs(first).saturating_sub(now))
    }

    fn has_staged(&self) -> bool {
        self.0.contains_key(&format!("{STAGED}{KEY}"))
    }

    fn with_staged(&self, issued: Self) -> Self {
        let mut files = self.clone();
        for (name, file) in issued.0 {
            files.0.insert(format!("{STAGED}{name}"), file);
        }
        files
    }

    /// Makes the staged files the current ones. Of the rest, only the current CA is kept.
    fn promoted(&self) -> Self {
        let mut files = Self::default();
        for (name, file) in &self.0 {
            if let Some(name) = name.strip_prefix(STAGED) {
                files.0.insert(name.into(), file.clone());
            }
        }
        files.0.insert(PREVIOUS_CA.into(), ByteString(self.get(CA)));
        files
    }
}

impl Rotation {
    /// `usable` is whether the certificate and its key load. `trusted_for` is how long the bundle has been in place.
    /// `now` is the time since the Unix epoch.
    pub fn next(
        &self,
        files: &Files,
        usable: bool,
        trusted_for: Duration,
        now: Duration,
    ) -> Result<Files, rcgen::Error> {
        let time_left = files.expires().map(|expires| Duration::from_secs(expires).saturating_sub(now));
        let has_expired = time_left == Some(Duration::ZERO);
        if !usable || files.get(CA).is_empty() || has_expired {
            return self.issue(now);
        }
        if files.has_staged() {
            let first_expiry = files.time_left(now).unwrap_or(Duration::MAX);
            // A staged certificate that is itself due is not worth serving, unless it outlasts the current one.
            if first_expiry < self.lifetime / 2 && time_left.is_none_or(|left| first_expiry < left) {
                return Ok(files.with_staged(self.issue(now)?));
            }
            // A certificate that is about to expire leaves the new CA half of its time to settle in.
            let has_settled = trusted_for >= (self.lifetime / 6).min(LONGEST_SETTLING).min(first_expiry);
            return Ok(if has_settled { files.promoted() } else { files.clone() });
        }
        // A certificate with far too long left was issued before the lifetime was lowered.
        let is_due = time_left.is_none_or(|left| left < self.lifetime / 2 || left > self.lifetime * 2);
        if is_due {
            return Ok(files.with_staged(self.issue(now)?));
        }
        Ok(files.clone())
    }

    /// How long the next check can wait.
    pub fn pause(&self, time_left: Option<Duration>) -> Duration {
        let life = time_left.map_or(self.lifetime, |left| left.min(self.lifetime));
        (life / CHECKS_PER_LIFETIME).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
    }

    /// Makes a CA and a certificate. The CA's key signs this one certificate and is thrown away.
    fn issue(&self, now: Duration) -> Result<Files, rcgen::Error> {
        let epoch = date_time_ymd(1970, 1, 1);
        let expires = (now + self.lifetime).as_secs();
        let not_before = epoch + now.saturating_sub(BACKDATED);
        let not_after = epoch + Duration::from_secs(expires);

        let mut ca = CertificateParams::default();
        ca.not_before = not_before;
        ca.not_after = not_after;
        ca.distinguished_name.push(DnType::CommonName, format!("Lull webhook CA {}", now.as_millis()));
        ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        ca.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let issuer = CertifiedIssuer::self_signed(ca, KeyPair::generate()?)?;

        let mut server = CertificateParams::new([self.host.clone()])?;
        server.not_before = not_before;
        server.not_after = not_after;
        server.distinguished_name.push(DnType::CommonName, "Lull webhook");
        server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let key = KeyPair::generate()?;
        let certificate = server.signed_by(&key, &issuer)?;

        let files = [
            (CA, issuer.pem()),
            (CERTIFICATE, certificate.pem()),
            (KEY, key.serialize_pem()),
            (EXPIRES, expires.to_string()),
        ];
        Ok(Files(files.into_iter().map(|(name, text)| (name.into(), ByteString(text.into()))).collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trusts(trusting: &Files, served: &Files) -> bool {
        let bundle = String::from_utf8(trusting.bundle().0).unwrap();
        bundle.contains(str::from_utf8(&served.get(CA)).unwrap())
    }

    #[test]
    fn each_ca_is_trusted_well_before_and_after_its_certificate_is_served_and_none_expires() {
        let rotation = Rotation { host: "lull".into(), lifetime: Duration::from_secs(60) };
        let mut history = vec![rotation.next(&Files::default(), false, Duration::ZERO, Duration::ZERO).unwrap()];
        let mut trusted_since = 0;
        for second in 1..200 {
            let last = history.last().unwrap();
            let trusted_for = Duration::from_secs(second - trusted_since);
            let files = rotation.next(last, true, trusted_for, Duration::from_secs(second)).unwrap();
            assert!(files.expires().unwrap() > second + 15);
            if files.bundle() != last.bundle() {
                trusted_since = second;
            }
            history.push(files);
        }
        for ten_seconds in history.windows(10) {
            assert!(trusts(&ten_seconds[0], &ten_seconds[9]));
            assert!(trusts(&ten_seconds[9], &ten_seconds[0]));
        }
        history.dedup_by_key(|files| files.get(CERTIFICATE));
        assert_eq!(history.len(), 7);
    }

    #[test]
    fn no_certificate_expires_in_use_when_the_lifetime_changes_or_the_operator_is_back_late() {
        const YEAR: u64 = 365 * 86400;
        let seconds = Duration::from_secs;
        let rotation = |lifetime| Rotation { host: "lull".into(), lifetime: seconds(lifetime) };
        let issued = |lifetime, at| rotation(lifetime).issue(seconds(at)).unwrap();
        let lowered = || issued(YEAR, 0).with_staged(issued(30, 0));
        let cases = [
            ("raised", issued(30, 0), 10),
            ("raised during a renewal", issued(30, 0).with_staged(issued(30, 16)), 18),
            ("lowered, and raised much later", lowered(), 100),
            ("back late", issued(YEAR, 0), YEAR - 300),
        ];
        let raised_at_each_second = (0..=30).map(|start| ("lowered and raised", lowered(), start));
        for (case, mut files, start) in cases.into_iter().chain(raised_at_each_second) {
            let (rotation, mut now, mut trusted_since) = (rotation(YEAR), seconds(start), seconds(start));
            while now < seconds(start + 1500) {
                let next = rotation.next(&files, true, now - trusted_since, now).unwrap();
                assert!(trusts(&files, &next), "{case}: a CA is served before it is trusted");
                if next.bundle() != files.bundle() {
                    trusted_since = now;
                }
                files = next;
                now += rotation.pause(files.time_left(now));
                assert!(seconds(files.expires().unwrap()) > now, "{case}: it has expired by {now:?}");
            }
            assert!(files.time_left(now) > Some(seconds(YEAR / 2)), "{case}");
        }
    }
}
