package slots

import "testing"

func TestLimitOfEachKindOfType(t *testing.T) {
	for instanceType, want := range map[string]Limit{
		"m5.large":        {Volumes: 27, Shared: true, Cards: 1},
		"m5d.large":       {Volumes: 26, Shared: true, Cards: 1},
		"m7i.12xlarge":    {Volumes: 32, Cards: 1},
		"m7i.16xlarge":    {Volumes: 48, Cards: 1},
		"m7i.24xlarge":    {Volumes: 64, Cards: 1},
		"m7a.32xlarge":    {Volumes: 88, Cards: 1},
		"m7i.48xlarge":    {Volumes: 128, Cards: 1},
		"t2.micro":        {Volumes: 39, Cards: 1}, // Xen
		"i3.large":        {Volumes: 39, Cards: 1}, // Xen
		"p3.16xlarge":     {Volumes: 19, Shared: true, Cards: 1},
		"m5.metal":        {Volumes: 31, Shared: true, Cards: 1},
		"m7i.metal-24xl":  {Volumes: 39, Cards: 1},
		"m7i.metal-48xl":  {Volumes: 79, Cards: 1},
		"r8gb.48xlarge":   {Volumes: 128, Cards: 2},
		"r8gb.metal-48xl": {Volumes: 78, Cards: 2},
	} {
		if got, known := Of(instanceType); !known || got != want {
			t.Errorf("%s: got %+v, want %+v", instanceType, got, want)
		}
	}
	if _, known := Of("q99.large"); known {
		t.Error("a made-up type is known")
	}
}
