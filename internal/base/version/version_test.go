package version

import "testing"

func TestVersionsAreInTheOrderOfTheirRelease(t *testing.T) {
	order := []string{
		"v1.9.10", "v1.13.2", "v1.13.10", "v1.14.0-alpha.2", "v1.14.0-alpha.10", "v1.14.0-beta.0",
		"v1.14.0-rc.2", "v1.14.0-rc.10", "v1.14.0", "v1.14.1-rc.0",
	}
	for i, first := range order {
		for j, second := range order {
			a, errA := Parse(first)
			b, errB := Parse(second)
			if errA != nil || errB != nil || a.Before(b) != (i < j) {
				t.Errorf("%s before %s is %v (%v, %v)", first, second, a.Before(b), errA, errB)
			}
		}
	}
}
