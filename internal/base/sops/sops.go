// Package sops runs the sops program. Its library would bring every cloud SDK
// into the binary, and the program already knows the user's keys.
package sops

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
)

// Format is how sops reads a file.
type Format string

// The formats that talward meets.
const (
	YAML   Format = "yaml"
	Dotenv Format = "dotenv"
	Binary Format = "binary"
)

// The failures that have a remedy of their own.
var (
	ErrNotInstalled = errors.New("the sops program is not on PATH")
	ErrNoKey        = errors.New("sops has none of the keys that the file is encrypted for")
)

// exitNoKey is the status with which sops says that no key opened the file.
const exitNoKey = 128

// Decrypt returns the clear text of an encrypted file.
func Decrypt(ctx context.Context, sealed []byte, format Format) ([]byte, error) {
	// Going through a copy spares sops the file's name and text encoding.
	temp, err := tempFile(sealed)
	if err != nil {
		return nil, err
	}
	defer os.Remove(temp)
	return run(ctx, nil, "--decrypt", "--input-type", string(format), "--output-type", string(format), temp)
}

func tempFile(data []byte) (string, error) {
	temp, err := os.CreateTemp("", "talward-sops-*")
	if err != nil {
		return "", err
	}
	_, err = temp.Write(data)
	if err = errors.Join(err, temp.Close()); err != nil {
		return "", errors.Join(err, os.Remove(temp.Name()))
	}
	return temp.Name(), nil
}

// Keys names who may decrypt a file.
type Keys struct {
	Age, PGP, KMS, GCPKMS, AzureKV, Vault []string
}

// Encrypt encrypts YAML for the given keys: all of it, or with only the values
// under those names. The clear text never touches a disk.
func Encrypt(ctx context.Context, plain []byte, keys Keys, only ...string) ([]byte, error) {
	if len(slices.Concat(keys.Age, keys.PGP, keys.KMS, keys.GCPKMS, keys.AzureKV, keys.Vault)) == 0 {
		return nil, errors.New("the source is encrypted for key groups, which cannot be carried over to a new file")
	}
	// With rules of our own, no .sops.yaml can narrow what is encrypted.
	rules := "creation_rules: [{}]\n"
	if len(only) > 0 {
		// The rest of such a file can then be edited without sops.
		rules = fmt.Sprintf("creation_rules: [{encrypted_regex: '^(%s)$', mac_only_encrypted: true}]\n"+
			"stores: {yaml: {indent: 2}}\n", strings.Join(only, "|"))
	}
	config, err := tempFile([]byte(rules))
	if err != nil {
		return nil, err
	}
	defer os.Remove(config)
	args := []string{"--config", config, "encrypt", "--input-type", "yaml", "--output-type", "yaml"}
	for _, kind := range []struct {
		flag string
		keys []string
	}{
		{"--age", keys.Age}, {"--pgp", keys.PGP}, {"--kms", keys.KMS},
		{"--gcp-kms", keys.GCPKMS}, {"--azure-kv", keys.AzureKV}, {"--hc-vault-transit", keys.Vault},
	} {
		if len(kind.keys) > 0 {
			args = append(args, kind.flag, strings.Join(kind.keys, ","))
		}
	}
	if runtime.GOOS == "windows" {
		return run(ctx, plain, append(args, "--filename-override", "secrets.yaml")...)
	}
	// Before 3.10 sops reads standard input only by this name.
	return run(ctx, plain, append(args, "/dev/stdin")...)
}

func run(ctx context.Context, input []byte, args ...string) ([]byte, error) {
	command := exec.CommandContext(ctx, "sops", args...)
	var stderr bytes.Buffer
	command.Stdin, command.Stderr = bytes.NewReader(input), &stderr
	output, err := command.Output()
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return nil, ErrNotInstalled
	case command.ProcessState.ExitCode() == exitNoKey:
		return nil, ErrNoKey
	case err != nil:
		return nil, fmt.Errorf("sops: %s (%w)", strings.Join(strings.Fields(strings.ReplaceAll(stderr.String(), "|", "")), " "), err)
	}
	return output, nil
}
