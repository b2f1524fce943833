PRAGMA user_version = 2;

-- With a salt, the digest is the 32-byte BLAKE2b of the content, keyed by the salt.
ALTER TABLE blobs ADD COLUMN salt BLOB;
