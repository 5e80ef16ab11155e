package testenv

import (
	"crypto/ecdh"
	"crypto/rand"
	"slices"
	"strings"
)

// AgeKey returns a new age identity, and its recipient.
func AgeKey() (identity, recipient string, err error) {
	key, err := ecdh.X25519().GenerateKey(rand.Reader)
	if err != nil {
		return "", "", err
	}
	return strings.ToUpper(bech32("age-secret-key-", key.Bytes())), bech32("age", key.PublicKey().Bytes()), nil
}

// bech32 is the encoding of BIP 173, in which age writes its keys.
func bech32(prefix string, data []byte) string {
	words := make([]byte, (8*len(data)+4)/5)
	for bit := range 8 * len(data) {
		words[bit/5] |= data[bit/8] >> (7 - bit%8) & 1 << (4 - bit%5)
	}
	var high, low []byte
	for _, c := range []byte(prefix) {
		high, low = append(high, c>>5), append(low, c&31)
	}
	sum := uint32(1)
	for _, word := range slices.Concat(high, []byte{0}, low, words, make([]byte, 6)) {
		top := sum >> 25
		sum = sum&0x1ffffff<<5 ^ uint32(word)
		for i, generator := range []uint32{0x3b6a57b2, 0x26508e6d, 0x1ea119fa, 0x3d4233dd, 0x2a1462b3} {
			sum ^= generator * (top >> i & 1)
		}
	}
	for i := range 6 {
		words = append(words, byte((sum^1)>>(5*(5-i))&31))
	}
	for i, word := range words {
		words[i] = "qpzry9x8gf2tvdw0s3jn54khce6mua7l"[word]
	}
	return prefix + "1" + string(words)
}
