package main

import (
	"crypto/ecdh"
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// ageKey is "agekey FILE". It writes a new age identity, has sops use it, and puts
// its recipient in $AGE.
func ageKey(ts *testscript.TestScript, _ bool, args []string) {
	key, err := ecdh.X25519().GenerateKey(rand.Reader)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.ToUpper(bech32("age-secret-key-", key.Bytes()))+"\n"), 0o600))
	ts.Setenv("SOPS_AGE_KEY_FILE", ts.MkAbs(args[0]))
	ts.Setenv("AGE", bech32("age", key.PublicKey().Bytes()))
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

// eachFile visits the files under a folder, in the order of their names.
func eachFile(ts *testscript.TestScript, folder string, visit func(name, text string)) {
	ts.Check(fs.WalkDir(os.DirFS(ts.MkAbs(folder)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			visit(name, ts.ReadFile(filepath.Join(folder, name)))
		}
		return err
	}))
}
