package recording

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/cosi-project/runtime/pkg/resource"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/nethelpers"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	kuberuntime "k8s.io/apimachinery/pkg/runtime"
)

// answers is a recording as flat text: a key such as "disks vda Serial" for each field that talward
// reads and that is not zero. The machine's name and addresses are replaced by their parts.
type answers map[string]string

const present = "present"

type flattener struct {
	usage
	facts answers
	parts func(string) string
}

// factsOf flattens the answer to one probe. whole is the same machine, with what a partial recording lacks.
func factsOf(t *testing.T, u usage, p probe, r, whole *Recording) answers {
	t.Helper()
	f := flattener{usage: u, facts: answers{}, parts: partsOf(whole)}
	if refused, ok := r.Refusals[p.name]; ok {
		f.set(p.name+" refusal", refused.Code.String()+": "+refused.Message)
		return f.facts
	}
	switch p.form {
	case asResources:
		for _, item := range r.Resources[p.key] {
			key := p.key + " " + item.Metadata().ID()
			f.set(key, present)
			if pod, ok := item.(*k8s.StaticPodStatus); ok {
				var status corev1.PodStatus
				if err := kuberuntime.DefaultUnstructuredConverter.FromUnstructured(pod.TypedSpec().PodStatus, &status); err != nil {
					t.Fatal(err)
				}
				f.walk(key, reflect.ValueOf(status))
			} else if !resource.IsTombstone(item) {
				f.walk(key, reflect.ValueOf(item.Spec()))
			}
		}
	case asReplies:
		f.set(p.key, present)
		for _, reply := range r.Replies[p.key] {
			f.reply(p.key, reply)
		}
	case asFile:
		f.set(p.name, gist(p.key, r.Files[p.key]))
	case asFolder:
		for _, name := range r.Folders[p.key] {
			// Which variables there are is the firmware's affair, but for Talos's own entry.
			if p.key != efiVariables || name == "." {
				f.set(p.name+" "+dated.ReplaceAllString(name, "DATE"), present)
			} else if strings.Contains(r.Files[p.key+"/"+name], talosEntry) {
				f.set(p.name+" Talos's boot entry", present)
			}
		}
	}
	return f.facts
}

// gist is the part of a file that talward reads.
func gist(name, content string) string {
	const loaderOffset, attributeBytes = 0x210, 4
	switch {
	case name == bootParameters && len(content) > loaderOffset:
		return fmt.Sprint("kexec ", content[loaderOffset]>>4 == 0xd)
	case path.Dir(name) == efiVariables && len(content) > attributeBytes:
		return strings.ReplaceAll(content[attributeBytes:], "\x00", "")
	}
	first, _, _ := strings.Cut(content, "\n")
	return strings.Join(strings.Fields(first), " ")
}

var dated = regexp.MustCompile(`\d{4}(-\d\d){5}`)

func (f flattener) set(key, value string) { f.facts[f.parts(key)] = f.parts(value) }

// reply keeps of the events only the sequences that failed, which is all that talward looks for.
func (f flattener) reply(key string, reply proto.Message) {
	event, isEvent := reply.(*machineapi.Event)
	if !isEvent {
		f.walk(key, reflect.ValueOf(reply))
		return
	}
	var sequence machineapi.SequenceEvent
	if event.GetData().UnmarshalTo(&sequence) == nil && sequence.GetError() != nil {
		f.set(key+" "+sequence.GetSequence(), sequence.GetError().GetCode().String())
	}
}

func (f flattener) walk(key string, value reflect.Value) {
	if value.IsZero() {
		return
	}
	switch typed := value.Interface().(type) {
	case *timestamppb.Timestamp:
		f.set(key, present)
	case []*machineapi.ServiceEvent:
		f.walk(key+" last", reflect.ValueOf(typed[len(typed)-1]))
	case proto.Message:
		f.fields(key, value.Elem())
	case fmt.Stringer:
		kind := reflect.Indirect(value).Kind()
		if kind == reflect.Struct && strings.HasPrefix(reflect.Indirect(value).Type().PkgPath(), "k8s.io/") {
			f.fields(key, reflect.Indirect(value))
		} else if text := typed.String(); text != "" {
			f.set(key, text)
		}
	default:
		switch value.Kind() {
		case reflect.Pointer, reflect.Interface:
			f.walk(key, value.Elem())
		case reflect.Struct:
			f.fields(key, value)
		case reflect.Slice:
			for i := range value.Len() {
				f.walk(strings.TrimSpace(key+" "+f.label(value.Index(i).Interface(), i)), value.Index(i))
			}
		default:
			f.set(key, fmt.Sprint(typed))
		}
	}
}

func (f flattener) fields(key string, value reflect.Value) {
	for field, content := range value.Fields() {
		switch {
		case field.Name == "Messages":
			f.walk(key, content)
		case field.IsExported() && f.names[field.Name]:
			f.walk(key+" "+field.Name, content)
		}
	}
}

// label tells the entries of a list apart by something that is the same on both machines.
func (f flattener) label(entry any, index int) string {
	switch entry := entry.(type) {
	case *machineapi.ServiceInfo:
		return entry.GetId()
	case *machineapi.MountStat:
		return entry.GetMountedOn()
	case corev1.PodCondition:
		return string(entry.Type)
	case *machineapi.EtcdMember:
		if strings.Contains(f.parts(strings.Join(entry.GetPeerUrls(), " ")), "ADDRESS") {
			return "own"
		}
		return "peer"
	case proto.Message:
		if index == 0 {
			return ""
		}
	case string:
		// A disk's links by id are made of its model and serial, and the others of its place.
		if strings.HasPrefix(entry, "/dev/disk/by-id/") {
			return entry
		} else if strings.HasPrefix(entry, "/dev/disk/") {
			return path.Dir(entry)
		}
	}
	return fmt.Sprint(index)
}

// partsOf names what a lab machine cannot share with a real one: it has a loopback address, and a name of its own.
func partsOf(r *Recording) func(string) string {
	parts := map[string]string{}
	for _, address := range All[*network.AddressStatus](r) {
		if spec := address.TypedSpec(); spec.Scope == nethelpers.ScopeGlobal && spec.Address.Addr().Is4() {
			parts[spec.Address.String()], parts[spec.Address.Masked().String()] = "PREFIX", "SUBNET-OF-"+spec.LinkName
			parts[spec.Address.Addr().String()] = "ADDRESS"
		}
	}
	if gateway := gatewayOf(r); gateway.IsValid() {
		parts[gateway.String()] = "GATEWAY"
	}
	return func(text string) string {
		text = ipv4.ReplaceAllStringFunc(text, func(address string) string { return cmp.Or(parts[address], address) })
		return staticPod.ReplaceAllString(text, "$1-NODE")
	}
}

var (
	ipv4      = regexp.MustCompile(`\b\d+(\.\d+){3}(/\d\d?\b)?`)
	staticPod = regexp.MustCompile(`(kube-system/kube-(?:apiserver|controller-manager|scheduler))-\S+`)
)

func gatewayOf(r *Recording) netip.Addr {
	for _, route := range All[*network.RouteStatus](r) {
		if spec := route.TypedSpec(); !spec.Destination.IsValid() && spec.Gateway.Is4() {
			return spec.Gateway
		}
	}
	return netip.Addr{}
}
