package userdata

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"

	"github.com/talward/talward/internal/base/finding"
)

// Limit is the most user data that Hetzner takes for a server.
const Limit = 32 << 10

// maxDecoded is far more than can be packed into Limit, unless it was made to exhaust memory.
const maxDecoded = 2 << 20

// Decode returns the text of user data that is plain, base64, gzip, or base64 of gzip. Its error is a finding.
func Decode(raw []byte) ([]byte, error) {
	tooLarge := finding.UserDataTooLarge.Errorf("the user data is larger than %d MiB", maxDecoded>>20).Fixf(useWorkerConfig)
	if len(raw) > maxDecoded {
		return nil, tooLarge
	}
	// No config is valid base64: each has a colon.
	if decoded, err := base64.StdEncoding.AppendDecode(nil, bytes.Join(bytes.Fields(raw), nil)); err == nil {
		raw = decoded
	}
	if bytes.HasPrefix(raw, []byte{0x1f, 0x8b}) {
		reader, err := gzip.NewReader(bytes.NewReader(raw))
		if err == nil {
			raw, err = io.ReadAll(io.LimitReader(reader, maxDecoded+1))
		}
		if err != nil {
			return nil, finding.UserDataInvalid.Errorf("the user data starts as gzip, and is damaged or cut short").Fixf("store it again")
		}
	}
	switch {
	case len(raw) > maxDecoded:
		return nil, tooLarge
	case len(bytes.TrimSpace(raw)) == 0:
		return nil, finding.UserDataInvalid.Errorf("the user data is empty").Fixf(useWorkerConfig)
	}
	return raw, nil
}

// pack returns text as it is if it fits, and otherwise as base64 of gzip, which Talos reads from 1.9.
func pack(text []byte) (string, error) {
	if len(text) <= Limit {
		return string(text), nil
	}
	var zipped bytes.Buffer
	writer, err := gzip.NewWriterLevel(&zipped, gzip.BestCompression)
	if err != nil {
		return "", err
	}
	if _, err := writer.Write(text); err != nil {
		return "", err
	}
	if err := writer.Close(); err != nil {
		return "", err
	}
	packed := base64.StdEncoding.EncodeToString(zipped.Bytes())
	if len(packed) > Limit {
		return "", finding.UserDataTooLarge.Errorf("the worker config has %d bytes, %d when compressed, and Hetzner takes %d",
			len(text), len(packed), Limit).
			Fixf("move large files into the disk image, or deliver them through Kubernetes")
	}
	return packed, nil
}
