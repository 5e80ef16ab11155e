package view

import "github.com/talward/talward/internal/base/finding"

// Doctor prints a diagnosis of the nodes.
func (v *View) Doctor(cluster string, nodes []string, findings finding.List) {
	switch {
	case v.format == JSON:
		v.Object(struct {
			Cluster  string       `json:"cluster"`
			Findings finding.List `json:"findings"`
			Examined []string     `json:"examined"`
		}{v.Secrets.Scrub(cluster), v.clean(findings), append([]string{}, nodes...)})
	case len(findings) > 0:
		v.Check(findings, len(nodes))
	default:
		subject := Count(len(nodes), "node")
		if len(nodes) == 1 {
			subject = nodes[0]
		}
		v.Line("Nothing is wrong with %s: checked disks, memory, services, etcd, certificates, "+
			"clocks, Kubernetes, storage and unfinished work.", subject)
	}
}
