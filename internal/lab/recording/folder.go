package recording

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"go.yaml.in/yaml/v4"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

const (
	filesName    = "files.yaml"
	refusalsName = "errors.yaml"
)

// fileName is where a list or a call's replies are kept.
func (p probe) fileName() string {
	switch {
	case p.form == asReplies:
		return "call-" + p.key + ".json"
	case p.secret:
		return p.key + "-metadata-only.yaml"
	}
	return p.key + ".yaml"
}

// Save writes the recording into a folder, in place of an earlier one.
func (r *Recording) Save(dir string) error {
	texts := map[string][]byte{}
	for p := range r.probes {
		var err error
		if refused, ok := r.Refusals[p.name]; ok {
			texts[refusalsName] = fmt.Appendf(texts[refusalsName], "%q: {code: %s, message: %q}\n", p.name, refused.Code, refused.Message)
		} else if items, ok := r.Resources[p.key]; ok && p.form == asResources {
			texts[p.fileName()], err = formatResources(items)
		} else if replies, ok := r.Replies[p.key]; ok && p.form == asReplies {
			texts[p.fileName()], err = formatReplies(replies)
		} else if content, ok := r.Files[p.key]; ok && p.form == asFile {
			texts[filesName] = fmt.Appendf(texts[filesName], "%s: %s\n", p.key, formatFile(content))
		} else if names, ok := r.Folders[p.key]; ok && p.form == asFolder {
			var text []byte
			text, err = json.Marshal(names)
			texts[filesName] = fmt.Appendf(texts[filesName], "%s: %s\n", p.name, text)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
	}
	stale := []string{filesName, refusalsName}
	for _, p := range probes {
		if p.form == asResources || p.form == asReplies {
			stale = append(stale, p.fileName())
		}
	}
	for _, name := range stale {
		if err := os.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	err := os.MkdirAll(dir, 0o755)
	for name, text := range texts {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), text, 0o644))
	}
	return err
}

func formatFile(content string) string {
	if !utf8.ValidString(content) || strings.Contains(content, "\x00") {
		return "!!binary " + base64.StdEncoding.EncodeToString([]byte(content))
	}
	return strconv.Quote(content)
}

func formatResources(items []resource.Resource) (text []byte, err error) {
	if len(items) == 0 {
		return []byte("# empty list\n"), nil
	}
	for _, item := range items {
		var document any = map[string]*resource.Metadata{"metadata": item.Metadata()}
		if !resource.IsTombstone(item) {
			if document, err = resource.MarshalYAML(item); err != nil {
				return nil, err
			}
		}
		one, err := yaml.Marshal(document)
		if err != nil {
			return nil, err
		}
		text = append(append(text, "---\n"...), one...)
	}
	return text, nil
}

// formatReplies indents the text itself, because protojson varies its spaces on purpose.
func formatReplies(replies []proto.Message) ([]byte, error) {
	var text bytes.Buffer
	for _, reply := range replies {
		one, err := protojson.Marshal(reply)
		if err == nil {
			err = json.Indent(&text, one, "", " ")
		}
		if err != nil {
			return nil, err
		}
		text.WriteByte('\n')
	}
	return text.Bytes(), nil
}

// Load reads one folder, and nothing of the state that it may lie over.
func Load(dir string) (*Recording, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	r := blank()
	parsers := map[string]func([]byte) error{filesName: r.parseFiles, refusalsName: r.parseRefusals}
	for _, p := range probes {
		switch p.form {
		case asResources:
			parsers[p.fileName()] = func(text []byte) (err error) { r.Resources[p.key], err = p.parseResources(text); return err }
		case asReplies:
			parsers[p.fileName()] = func(text []byte) (err error) { r.Replies[p.key], err = p.parseReplies(text); return err }
		}
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		parse, known := parsers[entry.Name()]
		if !known {
			return nil, fmt.Errorf("%s: no probe has this file", path)
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if err := parse(text); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return r, nil
}

func (p probe) parseResources(text []byte) (items []resource.Resource, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document struct {
			Metadata resource.Metadata `yaml:"metadata"`
			Spec     yaml.Node         `yaml:"spec"`
		}
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return items, nil
		} else if err != nil {
			return nil, err
		}
		item := withoutSpec(document.Metadata)
		if !p.secret {
			item = reflect.New(reflect.TypeOf(p.kind).Elem()).Interface().(resource.Resource)
			*item.Metadata() = document.Metadata
			spec := item.Spec()
			if pod, ok := item.(*k8s.StaticPodStatus); ok {
				// This type writes its one field as the whole spec, and cannot read that back.
				spec = &pod.TypedSpec().PodStatus
			}
			if err := document.Spec.Decode(spec); err != nil {
				return nil, fmt.Errorf("%s: %w", document.Metadata.ID(), err)
			}
		}
		items = append(items, item)
	}
}

func (p probe) parseReplies(text []byte) (replies []proto.Message, err error) {
	for decoder := json.NewDecoder(bytes.NewReader(text)); decoder.More(); {
		var one json.RawMessage
		_, reply, err := messages(p.method)
		if err = errors.Join(err, decoder.Decode(&one)); err != nil {
			return nil, err
		}
		if err := protojson.Unmarshal(one, reply); err != nil {
			return nil, err
		}
		replies = append(replies, reply)
	}
	return replies, nil
}

func (r *Recording) parseFiles(text []byte) error {
	var entries map[string]yaml.Node
	err := yaml.Unmarshal(text, &entries)
	for key, node := range entries {
		if path, isFolder := strings.CutPrefix(key, "List "); isFolder {
			var names []string
			err = errors.Join(err, node.Decode(&names))
			r.Folders[path] = names
		} else {
			var content string
			err = errors.Join(err, node.Decode(&content))
			r.Files[key] = content
		}
	}
	return err
}

func (r *Recording) parseRefusals(text []byte) error {
	var entries map[string]struct{ Code, Message string }
	if err := yaml.Unmarshal(text, &entries); err != nil {
		return err
	}
	named := map[string]codes.Code{}
	for code := codes.OK; code <= codes.Unauthenticated; code++ {
		named[code.String()] = code
	}
	for name, entry := range entries {
		code, known := named[entry.Code]
		if !known {
			return fmt.Errorf("%s: %q is no gRPC code", name, entry.Code)
		}
		r.Refusals[name] = Refusal{Code: code, Message: entry.Message}
	}
	return nil
}
