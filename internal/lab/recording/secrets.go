package recording

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/cosi-project/runtime/pkg/resource"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/meta"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"google.golang.org/protobuf/proto"
)

const masked = "MASKED"

var (
	// publicMeta are the META keys that hold a name. Others may hold STATE's passphrase or a join token.
	publicMeta = []string{runtime.MetaKeyTagToID(meta.Upgrade), runtime.MetaKeyTagToID(meta.StagedUpgradeImageRef)}
	// secretArguments carry a config, or a URL that may have a token in it.
	secretArguments = regexp.MustCompile(`\b(talos\.config[\w.]*|talos\.environment|talos\.logging\.kernel|siderolink\.api)=[^\s\x00]+`)
)

// mask takes out the secrets of resources that Talos shows to any reader.
func mask(item resource.Resource) {
	switch item := item.(type) {
	case *runtime.MetaKey:
		if !slices.Contains(publicMeta, item.Metadata().ID()) {
			item.TypedSpec().Value = masked
		}
	case *runtime.KernelCmdline:
		item.TypedSpec().Cmdline = secretArguments.ReplaceAllString(item.TypedSpec().Cmdline, "$1="+masked)
	case *runtime.ExtensionStatus:
		// The schematic's text has kernel arguments and META values.
		if about := &item.TypedSpec().Metadata; about.ExtraInfo != "" {
			about.ExtraInfo = masked
		}
	case *network.PlatformConfig:
		for i := range item.TypedSpec().Links {
			item.TypedSpec().Links[i].Wireguard = network.WireguardSpec{}
		}
	}
}

// talosEntry is the description of the boot entry that Talos's installer writes, in UTF-16.
var talosEntry = strings.Join(strings.Split("Talos Linux UKI", ""), "\x00")

// publicFile masks the kernel arguments in a device tree, and ends another's boot entry with its
// description: what follows may be a URL with a token.
func publicFile(name, content string) string {
	const headerBytes = 10
	if bootEntry.MatchString(path.Base(name)) && !strings.Contains(content, talosEntry) {
		for end := headerBytes; end+2 <= len(content); end += 2 {
			if content[end:end+2] == "\x00\x00" {
				return content[:end+2]
			}
		}
	}
	return secretArguments.ReplaceAllString(content, "$1="+masked)
}

// publicReplies drops the events about a config, which quote it.
func publicReplies(replies []proto.Message) []proto.Message {
	return slices.DeleteFunc(replies, func(reply proto.Message) bool {
		event, isEvent := reply.(*machineapi.Event)
		return isEvent && (event.GetData() == nil || strings.Contains(event.GetData().GetTypeUrl(), ".Config"))
	})
}
