package check

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/machineconfig"
)

// manifests finds an inline manifest that Talos stores as text and cannot read later. It quotes
// none of the text, which may hold a Secret.
func (c *checker) manifests(s Subject) {
	if !s.ControlPlane {
		return
	}
	texts := s.Config.Find("KubeInlineManifestConfig.manifest")
	for _, manifest := range s.Config.Get("cluster.inlineManifests").Items() {
		texts = append(texts, manifest.Get("contents"))
	}
	for _, text := range texts {
		if err := readManifest(text.Text()); err != nil {
			c.report(s, text, finding.ManifestInvalid.Errorf("in %s, %v; Talos then creates none of its manifests, so a new cluster gets no CNI and no node can join", text.Field(), err).
				Fixf("correct it; kubectl apply --dry-run=client shows the place"))
		}
	}
}

func readManifest(text string) error {
	reader := yaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text)))
	for number := 1; ; number++ {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		var object *struct{ Kind string }
		if err != nil || yaml.Unmarshal(document, &object) != nil {
			return fmt.Errorf("document %d is not a Kubernetes object in valid YAML", number)
		}
		if object != nil && object.Kind == "" {
			return fmt.Errorf("document %d has no kind", number)
		}
	}
}

// kubeletMounts finds a mount on which the kubelet's container fails.
func (c *checker) kubeletMounts(s Subject) {
	for _, mount := range s.Config.Get("machine.kubelet.extraMounts").Items() {
		binds := slices.ContainsFunc(mount.Get("options").Items(), func(option machineconfig.Value) bool { return option.Text() == "bind" || option.Text() == "rbind" })
		if !binds && slices.Contains([]string{"", "bind", "none"}, mount.Get("type").Text()) {
			c.report(s, mount, finding.KubeletInvalid.Errorf("the kubelet would not start: the mount of %s has neither bind nor rbind among its options", mount.Get("destination").Text()).
				Fixf("add bind to options"))
		}
	}
}
