package yamlfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/base/sops"
)

// File is a file's text, decrypted if need be.
type File struct {
	Path string
	Text []byte
	// Raw is Text before it was normalised.
	Raw []byte
	// Encrypted reports whether the file is kept under SOPS.
	Encrypted bool
	// Secrets holds the values that were encrypted.
	Secrets []string
	// Sealed is the text as it is stored, and Keys who can open it.
	Sealed []byte
	Keys   sops.Keys
}

// AsSaved is Text without a final newline that the file does not have. Other tools
// add none, which changes a block of text that ends the file.
func (f File) AsSaved() string {
	text, _ := toUTF8(f.Path, f.Raw)
	return string(text)
}

// The MAC is the one field that every SOPS format has.
var sopsMAC = regexp.MustCompile(`(?m)(^\s+mac: +|"mac": *"|^sops_mac=)ENC\[AES256_GCM,`)

// Read returns a file's text, running sops when the content is encrypted.
func Read(ctx context.Context, path string) (File, error) {
	raw, err := readBytes(path)
	if err != nil {
		return File{}, err
	}
	text, err := Normalize(path, raw)
	if err != nil {
		return File{}, err
	}
	if !bytes.Contains(text, []byte("ENC[AES256_GCM,")) || !sopsMAC.Match(text) {
		return File{Path: path, Text: text, Raw: raw}, nil
	}

	sealed, _ := Parse(path, text)
	format := sopsFormat(sealed)
	var keys sops.Keys
	if len(sealed) > 0 {
		keys = recipients(Get(sealed[0], "sops"))
	}
	if raw, err = sops.Decrypt(ctx, text, format); err != nil {
		return File{}, undecryptable(path, keys, err)
	}
	plain, err := Normalize(path, raw)
	if err != nil {
		return File{}, err
	}
	file := File{Path: path, Text: plain, Raw: raw, Encrypted: true, Sealed: text, Keys: keys}
	opened, err := Parse(path, plain)
	if err != nil || format == sops.Dotenv {
		return file, nil //nolint:nilerr // Not YAML: the caller knows what in it is secret.
	}
	for i, document := range opened {
		var twin *yaml.Node
		if format == sops.YAML && len(sealed) == len(opened) {
			twin = sealed[i]
		}
		file.Secrets = appendEncrypted(file.Secrets, document, twin)
	}
	return file, nil
}

func undecryptable(path string, keys sops.Keys, err error) error {
	problem := finding.FileUnreadable.Errorf("cannot decrypt %s: %v", path, err).At(finding.Source{File: path})
	switch {
	case errors.Is(err, sops.ErrNotInstalled):
		return problem.Fixf("install sops 3.9 or later")
	case errors.Is(err, sops.ErrNoKey) && len(keys.Age) > 0:
		return problem.Fixf("set SOPS_AGE_KEY_FILE to the file with the key for %s", strings.Join(keys.Age, " or "))
	case errors.Is(err, sops.ErrNoKey):
		return problem.Fixf("see why with: sops decrypt %s", shell.Operand(path))
	}
	return problem
}

func sopsFormat(sealed []*yaml.Node) sops.Format {
	switch {
	case len(sealed) == 0 || sealed[0].Kind != yaml.MappingNode:
		return sops.Dotenv
	// sops wraps a file with an extension that it does not know, such as .tpl,
	// as JSON with one value.
	case sealed[0].Style&yaml.FlowStyle != 0 && len(sealed[0].Content) == 4 && strings.HasPrefix(Text(Get(sealed[0], "data")), "ENC["):
		return sops.Binary
	}
	return sops.YAML
}

// recipients reads the keys in a file's metadata. Key groups have no form on the
// command line, so for those it returns none.
func recipients(metadata *yaml.Node) sops.Keys {
	each := func(kind, format string, fields ...string) (names []string) {
		for _, key := range Items(Get(metadata, kind)) {
			values := make([]any, len(fields))
			for i, field := range fields {
				values[i] = Text(Get(key, field))
			}
			names = append(names, fmt.Sprintf(format, values...))
		}
		return names
	}
	return sops.Keys{
		Age:     each("age", "%s", "recipient"),
		PGP:     each("pgp", "%s", "fp"),
		KMS:     each("kms", "%s", "arn"),
		GCPKMS:  each("gcp_kms", "%s", "resource_id"),
		AzureKV: each("azure_kv", "%s/keys/%s/%s", "vault_url", "name", "version"),
		Vault:   each("hc_vault", "%s/v1/%s/keys/%s", "vault_address", "engine_path", "key_name"),
	}
}

// Secrets returns the values of a text that was encrypted as a whole, or none if it is not YAML.
func Secrets(text []byte) (secrets []string) {
	documents, _ := Parse("", text)
	for _, document := range documents {
		secrets = appendEncrypted(secrets, document, nil)
	}
	return secrets
}

// appendEncrypted collects the scalars of plain that sealed does not show in clear.
func appendEncrypted(secrets []string, plain, sealed *yaml.Node) []string {
	switch plain.Kind {
	case yaml.MappingNode:
		isObject := Get(plain, "apiVersion") != nil && Get(plain, "kind") != nil
		for key, value := range Entries(plain) {
			// These are words of the format, which would be masked in every message.
			if isHeader := key.Value == "apiVersion" || key.Value == "kind"; (!isObject || !isHeader) && key.Value != "$patch" {
				secrets = appendEncrypted(secrets, value, Get(sealed, key.Value))
			}
		}
	case yaml.SequenceNode:
		for i, item := range plain.Content {
			var twin *yaml.Node
			// Encrypted comments are items too, so positions may not line up.
			if len(Items(sealed)) == len(plain.Content) {
				twin = sealed.Content[i]
			}
			secrets = appendEncrypted(secrets, item, twin)
		}
	default:
		if plain.ShortTag() != "!!bool" && (sealed == nil || sealed.Value != plain.Value) {
			secrets = append(secrets, plain.Value)
		}
	}
	return secrets
}
