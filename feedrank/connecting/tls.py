"""What is asked of a certificate, for Kafka, Redis and a schema registry alike."""

import ssl

# Python's default demands certificate extensions that private CAs often leave out, such as Strimzi's or one
# from a plain `openssl req -x509`. Without this flag the chain, the expiry and the host are still verified.
STRICT_EXTENSIONS = ssl.VERIFY_X509_STRICT
