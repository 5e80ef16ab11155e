package render

import (
	"bytes"
	"context"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/redact"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/project/capi"
	"github.com/talward/talward/internal/project/manifest"
)

var tokenPattern = regexp.MustCompile(`[a-z0-9]{6}\.([a-z0-9]{16})`)

// joinToken reads the bootstrap token of a Kairos pool. No error quotes what it read.
func (r *renderer) joinToken(ctx context.Context, pool *spec.ClusterAPIPool) (string, error) {
	from := pool.Kairos.Token
	if tokenPattern.MatchString(from.Path.Value) {
		r.Redactor.Values.Add(tokenPattern.FindStringSubmatch(from.Path.Value)...)
	}
	text, err := r.readToken(ctx, from)
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(string(text))
	// sops encrypts a YAML file by its values.
	if tree, _ := yamlfile.ParseOne("", text); yamlfile.IsMap(tree) {
		token = yamlfile.Text(yamlfile.Get(tree, "token"))
	}
	match := tokenPattern.FindStringSubmatch(token)
	if match == nil || match[0] != token {
		return "", finding.JoinTokenInvalid.Errorf("what kairos.token gives for pool %s is not a bootstrap token", pool.Name).At(from.Source).
			Fixf("it must be what \"kubeadm token create\" prints, 6 and 16 lower-case letters or digits around a dot, " +
				"alone or as the value of token")
	}
	r.Redactor.Values.Add(match...)
	return token, nil
}

func (r *renderer) readToken(ctx context.Context, from spec.JoinToken) ([]byte, error) {
	if len(from.Command) == 0 {
		file, err := r.library.read(ctx, r.Cluster.Resolve(from.Path.Value))
		if err == nil {
			return file.Text, nil
		}
		problem := finding.From(err, finding.FileUnreadable)[0].At(from.Source)
		if tokenPattern.FindString(from.Path.Value) == from.Path.Value {
			problem = finding.JoinTokenInvalid.Errorf("kairos.token is a token, and must name a file that holds it").At(from.Source).
				Fixf("move the token to a file, and encrypt that with sops or keep it out of Git")
		}
		return nil, problem
	}
	args := spec.Values(from.Command)
	command := exec.CommandContext(ctx, args[0], args[1:]...)
	command.Dir = filepath.Dir(r.Cluster.Path)
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		reason, _, _ := strings.Cut(strings.TrimSpace(tokenPattern.ReplaceAllString(stderr.String(), redact.Mask)), "\n")
		return nil, finding.JoinTokenInvalid.Errorf("the token command %s failed: %s",
			args[0], strings.TrimSuffix(err.Error()+": "+reason, ": ")).At(from.Source)
	}
	return output, nil
}

// hideSecrets teaches the redactor a pool's bootstrap data, in which the token is encoded.
func (r *renderer) hideSecrets(pool *capi.Pool) {
	for _, object := range pool.Objects {
		if manifest.IsSecret(object) {
			value, _, _ := unstructured.NestedString(object.Object, "data", "value")
			r.Redactor.Values.Add(value)
		}
	}
}
