package observe

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"

	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
)

// callTimeout bounds what is done on one connection.
const callTimeout = 30 * time.Second

// Visit reads a node over a new connection and hands over both, so that a call
// goes to the very machine that was just read. conn is nil unless the machine is
// configured or in maintenance mode.
func (o *Observer) Visit(ctx context.Context, node *spec.Node, use func(context.Context, facts.Machine, *talos.Conn) error) error {
	m, conn := o.find(ctx, node)
	if conn == nil {
		return use(ctx, m, nil)
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return use(ctx, m, conn)
}

// AlsoAt has the observer look for a node at an address that it had before.
func (o *Observer) AlsoAt(node, address string) {
	if address != "" {
		o.former.Store(node, address)
	}
}

// find looks elsewhere only when nothing is at the node's own address. A lease may
// have passed to another node since, so what answers there must be a blank machine
// at the install address, or have the node's name.
func (o *Observer) find(ctx context.Context, node *spec.Node) (facts.Machine, *talos.Conn) {
	if stray, is := o.strays[node.Name]; is {
		return o.findStray(ctx, stray)
	}
	m, conn := o.read(ctx, node, node.Address)
	install := node.Install.Address.Value
	// A blank machine at the node's address may only have a lease for it. With a second
	// one at the install address, and no word on which box is meant, neither is certain.
	if unnamed := !node.Machine.UUID.IsSet() && !node.Machine.Serial.IsSet() && !node.Machine.MAC.IsSet(); unnamed &&
		m.Access == facts.Maintenance && install != "" && install != node.Address {
		other, otherConn := o.read(ctx, node, install)
		if other.Access == facts.Maintenance && !other.Identity.Same(m.Identity) {
			conn.Close()
			other.Squatter = m.Access
			return other, otherConn
		} else if otherConn != nil {
			otherConn.Close()
		}
	}
	others := []string{install}
	if former, known := o.former.Load(node.Name); known && former != install {
		others = append(others, former.(string))
	}
	for _, address := range others {
		if m.Access != facts.Unreachable || address == "" || address == node.Address {
			continue
		}
		other, otherConn := o.read(ctx, node, address)
		if o.isNode(other) || other.Access == facts.Maintenance && address == install {
			return other, otherConn
		} else if otherConn != nil {
			otherConn.Close()
		}
	}
	return m, conn
}

func (o *Observer) nodeName(node string) string { return cmp.Or(o.nodeNames[node], node) }

func (o *Observer) isNode(m facts.Machine) bool {
	return m.Access == facts.Configured && cmp.Or(m.NodeName, m.UnusedName) == o.nodeName(m.Name)
}

func (o *Observer) read(ctx context.Context, node *spec.Node, address string) (facts.Machine, *talos.Conn) {
	blank := facts.Machine{Name: node.Name, ControlPlane: node.ControlPlane, Address: address}
	failed := func(err error) (facts.Machine, *talos.Conn) {
		if blank.Access, blank.Problem = facts.Unreachable, talos.Reason(err); errors.Is(err, talos.ErrForeign) {
			blank.Access = facts.Foreign
		}
		blank.Denied = talos.Code(err) == codes.PermissionDenied && blank.Problem == "not authorized"
		return blank, nil
	}
	conn, err := o.dialer.Dial(ctx, address)
	if err != nil {
		return failed(err)
	}
	m := blank
	readCtx, cancel := context.WithTimeout(ctx, 3*o.timeout)
	defer cancel()
	if err := conn.Read(readCtx, &m); err != nil {
		conn.Close()
		return failed(err)
	}
	if m.ControlPlane && m.Access == facts.Configured {
		conn.ReadEtcd(ctx, &m)
	}
	return m, conn
}

// findMoved looks for each node that is not at its address where Kubernetes last
// saw it. That is how a node is found whose address the file changes.
func (o *Observer) findMoved(ctx context.Context, nodes []*spec.Node, seen *facts.Cluster) {
	var group errgroup.Group
	group.SetLimit(parallel)
	for i, node := range nodes {
		if seen.Machines[i].Access == facts.Configured {
			continue
		}
		group.Go(func() error {
			for _, address := range seen.Kubernetes.Nodes[o.nodeName(node.Name)].InternalIPs {
				if address == node.Address {
					continue
				}
				m, conn := o.read(ctx, node, address)
				if conn != nil {
					conn.Close()
				}
				if !o.isNode(m) {
					continue
				}
				if there := seen.Machines[i]; there.Access != facts.Unreachable && there.Address == node.Address {
					m.Squatter = there.Access
				}
				o.ReadAPIServer(ctx, &m)
				o.AlsoAt(node.Name, address)
				seen.Machines[i] = m
				break
			}
			return nil
		})
	}
	_ = group.Wait()
}
