// Package yamlfile is the one place where users' files are read: it copes with
// how editors save text, decrypts SOPS files, enforces limits, and returns
// plain YAML trees whose nodes know their line.
package yamlfile

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/talward/talward/internal/base/finding"
)

// MaxSize is the largest file that is read.
const MaxSize = 16 << 20

// ReadText returns a file as UTF-8 with LF line ends. It does not decrypt.
func ReadText(path string) ([]byte, error) {
	data, err := readBytes(path)
	if err != nil {
		return nil, err
	}
	return Normalize(path, data)
}

func readBytes(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return nil, unreadable(path, err)
	}
	return data, nil
}

func unreadable(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return finding.FileUnreadable.Errorf("cannot read %s: %v", path, err).At(finding.Source{File: path})
}

// Normalize converts text to UTF-8 with LF line ends, a final newline and no
// byte order mark.
func Normalize(name string, data []byte) ([]byte, error) {
	data, err := toUTF8(name, data)
	if len(data) > 0 && data[len(data)-1] != '\n' {
		data = append(data[:len(data):len(data)], '\n')
	}
	return data, err
}

func toUTF8(name string, data []byte) ([]byte, error) {
	whole := finding.Source{File: name}
	if len(data) > MaxSize {
		return nil, finding.FileTooLarge.Errorf("the file is larger than the limit of %d MiB", MaxSize>>20).At(whole)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, finding.FileUnreadable.Errorf("the file is not text: %v", err).At(whole)
	}
	if bytes.Contains(data, []byte("\r")) {
		data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, finding.FileUnreadable.Errorf("this line is not UTF-8 text").
				At(finding.Source{File: name, Line: number}).Fixf("save the file as UTF-8")
		}
	}
	return data, nil
}
