package profiles

import "reflect"

// FileTypes returns the structs into which a role's frontmatter, a manifest and
// a team are decoded, for tools that describe those formats.
func FileTypes() (role, manifest, team reflect.Type) {
	return reflect.TypeFor[header](), reflect.TypeFor[manifestFile](), reflect.TypeFor[teamFile]()
}
