package rook

import (
	"strings"
	"testing"
	"time"
)

func TestTheLedgerFollowsTheMachines(t *testing.T) {
	for _, c := range []struct {
		name string
		// story has steps: wait lets Ceph recover, and the rest happen to the node after the colon.
		story     string
		want      Ledger
		recovered bool
	}{
		{"one after the other", "off:a on:a wait off:b on:b wait", Ledger{MostDown: 1}, true},
		{"the same node twice", "off:a on:a off:a on:a wait", Ledger{MostDown: 1}, true},
		{"before the PGs are clean", "off:a on:a off:b on:b wait", Ledger{MostDown: 1, TakenEarly: 1}, true},
		{"reboots between two looks", "reboot:a reboot:b wait", Ledger{MostDown: 1, TakenEarly: 1}, true},
		{"two at once", "off:a off:b on:a on:b wait", Ledger{MostDown: 2, TakenEarly: 1, MonQuorumLost: 1}, true},
		{"each mon's store in turn", "off:a wipe-var:a on:a wait off:b wipe-var:b on:b wait", Ledger{MostDown: 1}, true},
		{"two mons' stores", "off:a off:b wipe-var:a wipe-var:b on:a on:b wait", Ledger{MostDown: 2, TakenEarly: 1, MonQuorumLost: 1}, false},
		{"after a disk is lost", "wipe-disk:a wait off:b on:b wait", Ledger{MostDown: 2, TakenEarly: 1}, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			cluster := ceph{pods: map[string]placement{}, copies: 3}
			machines, off, now := map[string]Host{}, map[string]bool{}, time.Now()
			for _, node := range []string{"a", "b", "c"} {
				machines[node] = Host{Boot: "1", Var: "1", Disks: []Disk{{OSD: node}}}
				cluster.mons = append(cluster.mons, mon{daemon: daemon{id: node, node: node}})
				cluster.osds = append(cluster.osds, osd{daemon: daemon{id: node, node: node}, disk: Disk{OSD: node}})
				cluster.pods[monApp+"-"+node], cluster.pods[osdApp+"-"+node] = placement{node: node}, placement{node: node}
			}
			for step := range strings.FieldsSeq("start wait " + c.story) {
				what, node, _ := strings.Cut(step, ":")
				host := machines[node]
				switch what {
				case "wait":
					now = now.Add(recovery)
				case "off", "on", "reboot":
					off[node], host.Boot = what == "off", host.Boot+"1"
				case "wipe-var":
					host.Var += "1"
				case "wipe-disk":
					host.Disks = nil
				}
				machines[node] = host
				hosts := map[string]Host{}
				for node, host := range machines {
					if !off[node] {
						hosts[node] = host
					}
				}
				for range 4 {
					cluster.sense(hosts, now)
				}
			}
			if cluster.ledger != c.want || cluster.recovered() != c.recovered {
				t.Errorf("got %+v and recovered %t, want %+v and %t", cluster.ledger, cluster.recovered(), c.want, c.recovered)
			}
		})
	}
}
