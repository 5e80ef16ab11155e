package doctor

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// grace is how long something may take to start before that is a fault.
const grace = 2 * time.Minute

var (
	// essential services never finish while a node is up.
	essential         = []string{"machined", "apid", "containerd", "cri", "kubelet", "trustd", "udevd"}
	kubeletController = regexp.MustCompile(`controller failed.*Kubelet`)
)

// justBooted reports whether a node is still in the first moments of a boot.
func (e *exam) justBooted(p *patient) bool {
	return p.Stage == facts.StageBooting && e.age(p, p.Programs["machined"].Since) < grace
}

func (p *patient) service(id string) (facts.Service, bool) {
	if i := slices.IndexFunc(p.Services, func(s facts.Service) bool { return s.ID == id }); i >= 0 {
		return p.Services[i], true
	}
	return facts.Service{ID: id}, false
}

func failing(s facts.Service) bool {
	switch s.State {
	case "Running":
		return s.Healthy == facts.No
	case "Finished", "Skipped":
		return slices.Contains(essential, s.ID)
	}
	return true
}

// services leaves etcd to its own diagnosis.
func (e *exam) services(p *patient) {
	if p.explained || p.Services == nil {
		return
	}
	broken := slices.DeleteFunc(slices.Clone(p.Services), func(s facts.Service) bool { return !failing(s) || s.ID == "etcd" })
	if kubelet, known := p.service("kubelet"); !known {
		broken = append(broken, kubelet)
	}
	for _, s := range broken {
		if slices.ContainsFunc(broken, func(other facts.Service) bool {
			return s.State == "Waiting" && other.ID != s.ID && strings.Contains(s.LastEvent, fmt.Sprintf("service %q", other.ID))
		}) {
			continue
		}
		f := finding.ServiceFailing.Errorf("service %s %s", s.ID, e.condition(p, s)).Fixf("%s", e.restart(p, s))
		isEssential := slices.Contains(essential, s.ID)
		switch {
		case e.starting(p, s):
			f.Severity, f.Fix = finding.Warning, "give it two minutes to start, then talward doctor "+p.Name
		case !isEssential && p.Stage != facts.StageBooting:
			f.Severity = finding.Warning
		case !isEssential:
			f.Message += "\nTalos does not finish booting without it, and reboots after 70 minutes."
		}
		e.report(p, f)
		p.explained = p.explained || isEssential
	}
}

// starting tells a service on its way up from one that is restarted over and over.
func (e *exam) starting(p *patient, s facts.Service) bool {
	if s.State == "" {
		return e.justBooted(p) && lastLine(p.Logs["controller-runtime"], kubeletController) == ""
	}
	return slices.Contains([]string{"Initialized", "Starting", "Waiting", "Preparing"}, s.State) &&
		!complaint.MatchString(s.LastEvent) && e.age(p, s.Changed) < grace && lastLine(p.Logs[s.ID], complaint) == ""
}

// condition says how a service is, with its last event and its log's last complaint.
func (e *exam) condition(p *patient, s facts.Service) string {
	text := "is " + strings.ToLower(s.State)
	switch s.State {
	case "":
		text = "has not been started"
	case "Running":
		text = "runs, but is not healthy"
	case "Failed", "Finished":
		text = "has " + strings.ToLower(s.State)
	}
	if strings.Contains(s.LastEvent, "going to restart") {
		text = "keeps exiting"
	}
	if s.LastEvent != "" {
		text += "\nLast event: " + e.quote(s.LastEvent)
	}
	line := lastLine(p.Logs[s.ID], complaint)
	if line == "" && s.ID == "kubelet" {
		line = lastLine(p.Logs["controller-runtime"], kubeletController)
	}
	return text + e.logged(line)
}

func (e *exam) restart(p *patient, s facts.Service) string {
	fix := "talward reboot " + p.Name
	// Talos restarts no other service on request.
	if s.State != "" && (s.ID == "kubelet" || strings.HasPrefix(s.ID, "ext-")) {
		fix = fmt.Sprintf("%s service %s restart", p.talosctl(), shell.Word(s.ID))
	}
	if p.Drifted {
		fix = fmt.Sprintf("its config is not the file's, so first talward apply %s\nthen %s", p.Name, fix)
	}
	if s.ID == "kubelet" || s.ID == "cri" {
		fix += "\nif it fails again, " + e.wipe(p)
	}
	return fix
}

// staticPods is for a cluster that works. In one that does not, they all fail.
func (e *exam) staticPods(p *patient) {
	if !p.ControlPlane || p.explained || e.outage || !p.Etcd.Healthy() {
		return
	}
	for _, name := range []string{machineconfig.APIServer, machineconfig.ControllerManager, machineconfig.Scheduler} {
		program, known := p.Programs[name]
		down := known && !program.Healthy
		if name == machineconfig.APIServer {
			down = gate.APIServerHealth(p.Machine, e.Facts.SeesAPIServers()) != ""
		}
		if !down {
			continue
		}
		f := finding.ServiceFailing.Errorf("its %s is not ready", name).Fixf("%s", e.podLog(p, name))
		if e.age(p, p.Programs["kubelet"].Since) < grace && !known {
			f.Severity = finding.Warning
		}
		// The other two talk to this API server.
		if e.report(p, f); name == machineconfig.APIServer {
			return
		}
	}
}

func (e *exam) podLog(p *patient, name string) string {
	fix := fmt.Sprintf("find the %s container with %s containers --kubernetes, and read its log with %[2]s logs --kubernetes ID",
		name, p.talosctl())
	if p.Drifted {
		return fmt.Sprintf("its config is not the file's, so first talward apply %s\nthen %s", p.Name, fix)
	}
	return fix
}

// warnings passes on Talos's own diagnostics.
func (e *exam) warnings(p *patient) {
	for _, id := range slices.Sorted(maps.Keys(p.Warnings)) {
		e.report(p, finding.TalosDiagnostic.Warnf("%s", e.quote(p.Warnings[id])).Fixf("see https://talos.dev/diagnostic/%s", e.quote(id)))
	}
}
