package kube

import (
	"context"
	"fmt"
	"path"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"

	"github.com/talward/talward/internal/base/suggest"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
)

// ReadConditions returns the objects that each of the user's conditions is about.
func (c *Client) ReadConditions(ctx context.Context, gates spec.Gates) facts.Conditions {
	var seen facts.Conditions
	for _, condition := range gates.Conditions {
		objects, err := c.matching(ctx, condition)
		if err != nil {
			seen = append(seen, facts.Matched{Problem: Reason(err)})
		} else {
			seen = append(seen, facts.Matched{Objects: objects})
		}
	}
	return seen
}

func (c *Client) matching(ctx context.Context, condition spec.Condition) ([]facts.Object, error) {
	apiVersion, kind := condition.APIVersion.Value, condition.Kind.Value
	resource, err := c.resourceOf(ctx, apiVersion, kind)
	if err != nil {
		return nil, err
	}
	request := c.Discovery().RESTClient().Get().AbsPath(apiRoot(apiVersion)).Resource(resource.Name)
	if namespace := condition.Namespace.Value; namespace != "" {
		if !resource.Namespaced {
			return nil, fmt.Errorf("a %s has no namespace", kind)
		}
		request.Namespace(namespace)
	}
	name := condition.Name.Value
	if name != "" {
		request.Param("fieldSelector", fields.OneTermEqualSelector("metadata.name", name).String())
	}
	if selector := condition.Selector.Value; selector != "" {
		request.Param("labelSelector", selector)
	}
	body, err := answerTo(ctx, request)
	if err != nil {
		return nil, err
	}
	var list struct {
		Items []map[string]any `json:"items"`
	}
	// This decoder keeps whole numbers whole, which CEL's arithmetic needs.
	if err := json.Unmarshal(body, &list); err != nil {
		return nil, err
	}
	var objects []facts.Object
	for _, item := range list.Items {
		object := unstructured.Unstructured{Object: item}
		// An aggregated API may ignore a field selector.
		if name != "" && object.GetName() != name {
			continue
		}
		// The items of a built-in list have neither.
		object.SetAPIVersion(apiVersion)
		object.SetKind(kind)
		objects = append(objects, facts.Object{Name: path.Join(object.GetNamespace(), object.GetName()), Fields: object.Object})
	}
	return objects, nil
}

// resourceOf asks about one API only, so that another which is down does not matter.
func (c *Client) resourceOf(ctx context.Context, apiVersion, kind string) (metav1.APIResource, error) {
	var served metav1.APIResourceList
	body, err := answerTo(ctx, c.Discovery().RESTClient().Get().AbsPath(apiRoot(apiVersion)))
	if err == nil {
		err = json.Unmarshal(body, &served)
	}
	if apierrors.IsNotFound(err) {
		return metav1.APIResource{}, fmt.Errorf("the cluster does not serve %s", apiVersion)
	} else if err != nil {
		return metav1.APIResource{}, err
	}
	var kinds []string
	for _, resource := range served.APIResources {
		if isSubresource := strings.Contains(resource.Name, "/"); isSubresource {
			continue
		}
		if resource.Kind == kind {
			return resource, nil
		}
		kinds = append(kinds, resource.Kind)
	}
	return metav1.APIResource{}, fmt.Errorf("%s has no kind %s%s", apiVersion, kind, suggest.Hint(kind, kinds))
}

func apiRoot(apiVersion string) string {
	if strings.Contains(apiVersion, "/") {
		return "/apis/" + apiVersion
	}
	return "/api/" + apiVersion
}

// answerTo returns an answer's body. Unlike DoRaw, it keeps the server's reason for a refusal.
func answerTo(ctx context.Context, request *rest.Request) ([]byte, error) {
	result := request.Do(ctx)
	body, _ := result.Raw()
	return body, result.Error()
}
