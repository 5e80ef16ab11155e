package karpenter

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	labcloud "github.com/talward/talward/internal/lab/hcloud"
)

func (w *world) instanceType(name string) *cloudprovider.InstanceType {
	w.check()
	types := must(w.GetInstanceTypes(w.Context(), newPool("default")))
	return types[slices.IndexFunc(types, func(t *cloudprovider.InstanceType) bool { return t.Name == name })]
}

func TestAllocatable(t *testing.T) {
	// cx23 has 2 cores, 4096Mi less 7.5% = 3788Mi, and 40 GB.
	for name, c := range map[string]struct {
		patch string
		// want is CPU, memory, pods and huge pages, or "" for a type that cannot be ordered.
		want string
	}{
		"Talos's defaults": {"machine: {}", "1950m 3304Mi 110 0"},
		"reservations": {
			"machine: {kubelet: {extraConfig: {systemReserved: {cpu: 200m, memory: 500Mi}, kubeReserved: {memory: 88Mi}, " +
				"evictionHard: {memory.available: 200Mi}, maxPods: 30}}}",
			"1800m 3000Mi 30 0",
		},
		"huge pages":                   {"machine: {sysctls: {vm.nr_hugepages: '512'}}", "1950m 2280Mi 110 1Gi"},
		"more huge pages than memory":  {"machine: {sysctls: {vm.nr_hugepages: '2048'}}", ""},
		"a reserved CPU that it lacks": {"machine: {kubelet: {extraConfig: {reservedSystemCPUs: '3'}}}", ""},
	} {
		inWorld(t, name, func(w *world) {
			patched(c.patch)(w)
			small, got := w.instanceType("cx23"), ""
			if left := small.Allocatable(); len(small.Offerings.Available()) > 0 {
				got = fmt.Sprint(left.Cpu(), left.Memory(), left.Pods(), left.Name("hugepages-2Mi", resource.BinarySI))
			}
			w.equal("allocatable", got, c.want)
			w.equal("offerings of a large type", len(w.instanceType("cx43").Offerings.Available()), 2)
		})
	}
}

func TestAConfigThatCannotBeSeenHasTalossReservations(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.edit(func(s *classSpec) { s.UserDataSecretRef = nil })
		left := w.instanceType("cx23").Allocatable()
		w.equal("allocatable", fmt.Sprint(left.Cpu(), left.Memory(), left.Pods()), "1950m 3304Mi 110")
	})
}

func TestOfferings(t *testing.T) {
	for name, c := range map[string]struct {
		setUp      func(*world)
		serverType string
		want       string
	}{
		"with the address":    {func(*world) {}, "cx23", "[fsn1 0.007 true nbg1 0.007 true]"},
		"without the address": {edit(func(s *classSpec) { s.EnablePublicIPv4 = new(false) }), "cx23", "[fsn1 0.006 true nbg1 0.006 true]"},
		"retired":             {func(*world) {}, "cx22", "[fsn1 0.005 false nbg1 0.005 false]"},
		"sold out": {
			func(w *world) { w.api.SetStock("cx23", labcloud.SoldOut, "nbg1") },
			"cx23", "[fsn1 0.007 true nbg1 0.007 false]",
		},
		"no price": {func(w *world) { w.reprice("cx23", "nbg1", labcloud.Offer{}) }, "cx23", "[fsn1 0.007 true nbg1 0.181 false]"},
		"no image": {func(w *world) { w.api.RemoveImage(w.arm) }, "cax11", "[fsn1 0.008 false nbg1 0.008 false]"},
	} {
		inWorld(t, name, func(w *world) {
			c.setUp(w)
			var got []string
			for _, location := range []string{"fsn1", "nbg1", "hel1"} {
				for _, offering := range w.instanceType(c.serverType).Offerings {
					if offering.Zone() == location {
						got = append(got, fmt.Sprintf("%s %.3f %t", location, offering.Price, offering.Available))
					}
				}
			}
			w.equal("offerings", got, c.want)
		})
	}
}

func TestANodeIsStillOnOfferInTheOtherZoneStyle(t *testing.T) {
	for style, zones := range map[string][]string{"location": {"fsn1", "nbg1"}, "datacenter": {"fsn1-dc14", "nbg1-dc3"}} {
		inWorld(t, style, func(w *world) {
			w.env["ZONE_STYLE"] = style
			w.restart()
			small := w.instanceType("cx23")
			w.equal("zones", slices.Sorted(slices.Values(small.Requirements.Get(corev1.LabelTopologyZone).Values())), zones)
			for _, zone := range []string{"fsn1", "fsn1-dc14"} {
				node := scheduling.NewLabelRequirements(map[string]string{corev1.LabelTopologyZone: zone})
				w.equal(zone+" is known", small.Offerings.HasCompatible(node), true)
				w.equal(zone+" can be ordered", small.Offerings.Available().HasCompatible(node), zone == zones[0])
			}
		})
	}
}

func TestAnEmptyListOfTypesIsNotBelieved(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.check()
		before := len(must(w.GetInstanceTypes(w.Context(), newPool("default"))))
		w.api.SetTypes()
		w.later()
		w.equal("types", len(must(w.GetInstanceTypes(w.Context(), newPool("default")))), before)
		w.restart()
		_, err := w.GetInstanceTypes(w.Context(), newPool("default"))
		w.mentions(err, "lists none")
	})
}
