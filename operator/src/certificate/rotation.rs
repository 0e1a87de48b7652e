//! What the Secret should hold. A new CA is trusted for a while before its certificate is served, and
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
/// In seconds since the Unix epoch.
const EXPIRES: &str = "expires";
const NEXT: &str = "next.";
const PREVIOUS_CA: &str = "previous.ca.crt";
/// For API servers whose clocks are behind.
const BACKDATED: Duration = Duration::from_secs(3600);
const LONGEST_SETTLING: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Files(pub BTreeMap<String, ByteString>);

pub struct Rotation {
    pub host: String,
    pub lifetime: Duration,
}

impl Files {
    pub fn get(&self, name: &str) -> Vec<u8> {
        self.0.get(name).map(|file| file.0.clone()).unwrap_or_default()
    }

    pub fn bundle(&self) -> ByteString {
        ByteString([PREVIOUS_CA, CA, &format!("{NEXT}{CA}")].map(|name| self.get(name)).concat())
    }

    pub fn expires(&self) -> Option<u64> {
        String::from_utf8(self.get(EXPIRES)).ok()?.parse().ok()
    }

    fn has_next(&self) -> bool {
        self.0.contains_key(&format!("{NEXT}{KEY}"))
    }
}

impl Rotation {
    /// `usable` is whether the certificate and its key load. `trusted_for` is how long the bundle has been in place.
    pub fn next(
        &self,
        files: &Files,
        usable: bool,
        trusted_for: Duration,
        now: Duration,
    ) -> Result<Files, rcgen::Error> {
        let left = files.expires().map(|expires| Duration::from_secs(expires).saturating_sub(now));
        if !usable || files.get(CA).is_empty() || left == Some(Duration::ZERO) {
            return self.issue("", now).map(Files);
        }
        let mut next = files.clone();
        if files.has_next() && trusted_for >= (self.lifetime / 6).min(LONGEST_SETTLING) {
            let staged =
                files.0.iter().filter_map(|(name, file)| Some((name.strip_prefix(NEXT)?.into(), file.clone())));
            next = Files(staged.chain([(PREVIOUS_CA.into(), ByteString(files.get(CA)))]).collect());
        } else if !files.has_next() && left.is_none_or(|left| left < self.lifetime / 2 || left > self.lifetime * 2) {
            next.0.extend(self.issue(NEXT, now)?);
        }
        Ok(next)
    }

    /// The CA's key signs this one certificate and is thrown away.
    fn issue(&self, prefix: &str, now: Duration) -> Result<BTreeMap<String, ByteString>, rcgen::Error> {
        let (epoch, expires) = (date_time_ymd(1970, 1, 1), (now + self.lifetime).as_secs());
        let mut ca = CertificateParams::default();
        (ca.not_before, ca.not_after) = (epoch + now.saturating_sub(BACKDATED), epoch + Duration::from_secs(expires));
        let mut server = CertificateParams::new([self.host.clone()])?;
        (server.not_before, server.not_after) = (ca.not_before, ca.not_after);

        ca.distinguished_name.push(DnType::CommonName, format!("Lull webhook CA {}", now.as_millis()));
        ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        ca.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let (ca, key) = (CertifiedIssuer::self_signed(ca, KeyPair::generate()?)?, KeyPair::generate()?);
        server.distinguished_name.push(DnType::CommonName, "Lull webhook");
        server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let files = [
            (CA, ca.pem()),
            (CERTIFICATE, server.signed_by(&key, &ca)?.pem()),
            (KEY, key.serialize_pem()),
            (EXPIRES, expires.to_string()),
        ];
        Ok(files.into_iter().map(|(name, text)| (format!("{prefix}{name}"), ByteString(text.into()))).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_ca_is_trusted_well_before_and_after_its_certificate_is_served_and_none_expires() {
        let rotation = Rotation { host: "lull".into(), lifetime: Duration::from_secs(60) };
        let (mut history, mut trusted_since) =
            (vec![rotation.next(&Files::default(), false, Duration::ZERO, Duration::ZERO).unwrap()], 0);
        for second in 1..200 {
            let last = history.last().unwrap();
            let files = rotation
                .next(last, true, Duration::from_secs(second - trusted_since), Duration::from_secs(second))
                .unwrap();
            assert!(files.expires().unwrap() > second + 15);
            trusted_since = if files.bundle() == last.bundle() { trusted_since } else { second };
            history.push(files);
        }
        for near in history.windows(10) {
            let trusts = |bundle: &Files, served: &Files| {
                String::from_utf8(bundle.bundle().0).unwrap().contains(str::from_utf8(&served.get(CA)).unwrap())
            };
            assert!(trusts(&near[0], &near[9]) && trusts(&near[9], &near[0]));
        }
        history.dedup_by_key(|files| files.get(CERTIFICATE));
        assert_eq!(history.len(), 7);
    }
}
