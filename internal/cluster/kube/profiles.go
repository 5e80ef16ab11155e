package kube

import (
	"context"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/model/facts"
)

// ReadProfiles returns the NodeProfiles. A cluster without the controller has none.
func (c *Client) ReadProfiles(ctx context.Context) facts.Profiles {
	items, err := listCustomResources[v1alpha1.NodeProfile](ctx, c, v1alpha1.GroupVersion.String(), "nodeprofiles")
	if err != nil {
		return facts.Profiles{Problem: Reason(err)}
	}
	return facts.Profiles{Items: items}
}
