package spec

import "slices"

// SettingsOf returns a pool's settings with all that it inherits.
func (c *Cluster) SettingsOf(pool Pool) Settings {
	return Settings{}.under(c.Settings).under(pool.Settings)
}

// under returns the settings with a narrower layer on top.
func (s Settings) under(top Settings) Settings {
	override(&s.Talos.Version, top.Talos.Version)

	s.Image.Extensions = union(s.Image.Extensions, top.Image.Extensions)
	s.Image.KernelArgs = slices.Concat(s.Image.KernelArgs, top.Image.KernelArgs)
	override(&s.Image.Block, top.Image.Block)
	override(&s.Image.Overlay, top.Image.Overlay)
	override(&s.Image.Bootloader, top.Image.Bootloader)
	override(&s.Image.SecureBoot, top.Image.SecureBoot)
	override(&s.Image.WellKnownCAs, top.Image.WellKnownCAs)
	override(&s.Image.Platform, top.Image.Platform)
	override(&s.Image.Factory, top.Image.Factory)
	override(&s.Image.FactoryURL, top.Image.FactoryURL)
	override(&s.Image.FactoryOwner, top.Image.FactoryOwner)
	override(&s.Image.Schematic, top.Image.Schematic)
	override(&s.Image.Installer, top.Image.Installer)
	if top.Image.Meta != nil {
		s.Image.Meta = top.Image.Meta
	}

	override(&s.Install.Address, top.Install.Address)
	override(&s.Install.Disk, top.Install.Disk)
	override(&s.Install.Ephemeral, top.Install.Ephemeral)

	override(&s.Tuning.Block, top.Tuning.Block)
	override(&s.Tuning.ReservedCPUs, top.Tuning.ReservedCPUs)
	override(&s.Tuning.IsolatedCPUs, top.Tuning.IsolatedCPUs)
	override(&s.Tuning.CPUManagerPolicy, top.Tuning.CPUManagerPolicy)
	override(&s.Tuning.TopologyPolicy, top.Tuning.TopologyPolicy)
	override(&s.Tuning.TopologyScope, top.Tuning.TopologyScope)
	if top.Tuning.HugePages != nil {
		s.Tuning.HugePages = top.Tuning.HugePages
	}

	s.Roles = union(s.Roles, top.Roles)
	s.Labels = mergeByKey(s.Labels, top.Labels)
	s.Annotations = mergeByKey(s.Annotations, top.Annotations)
	s.Taints = slices.Concat(s.Taints, top.Taints)
	s.Data = slices.Concat(s.Data, top.Data)
	s.Patches = slices.Concat(s.Patches, top.Patches)
	return s
}

func override[T interface{ IsSet() bool }](value *T, top T) {
	if top.IsSet() {
		*value = top
	}
}

func union(base, top []Text) []Text {
	all := slices.Clip(base)
	for _, item := range top {
		if !slices.ContainsFunc(base, func(t Text) bool { return t.Value == item.Value }) {
			all = append(all, item)
		}
	}
	return all
}

func mergeByKey(base, top Map[Text]) Map[Text] {
	if len(top) == 0 {
		return base
	}
	merged := slices.Clone(base)
	for _, entry := range top {
		if i := slices.IndexFunc(merged, func(e Entry[Text]) bool { return e.Key.Value == entry.Key.Value }); i >= 0 {
			merged[i] = entry
		} else {
			merged = append(merged, entry)
		}
	}
	return merged
}
