package kube

import (
	"context"

	"github.com/talward/talward/internal/model/facts"
)

// ReadPoolNodes returns what would be deleted with the Nodes' machines.
func (c *Client) ReadPoolNodes(ctx context.Context, nodes []string) (seen facts.PoolNodes) {
	for _, node := range nodes {
		claims := c.ReadClaims(ctx, node)
		if seen.Problem = claims.Problem; seen.Problem != "" {
			return seen
		}
		seen.Claims = append(seen.Claims, claims)
	}
	var each []*facts.Claims
	for i := range seen.Claims {
		each = append(each, &seen.Claims[i])
	}
	if c.ReadWandering(ctx, each...); len(each) > 0 {
		seen.Problem = each[0].Problem
	}
	seen.Longhorn, seen.Tenants = c.ReadLonghorn(ctx), c.ReadTenants(ctx, nodes)
	return seen
}
