package kube

import (
	"context"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/snapshot"
)

// ReadProfiles returns the NodeProfiles. A cluster without the controller has none.
func (c *Client) ReadProfiles(ctx context.Context) snapshot.Profiles {
	items, err := listCustomResources[v1alpha1.NodeProfile](ctx, c, v1alpha1.GroupVersion.String(), "nodeprofiles")
	if err != nil {
		return snapshot.Profiles{Problem: Reason(err)}
	}
	return snapshot.Profiles{Items: items}
}
