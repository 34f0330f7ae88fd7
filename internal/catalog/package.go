package catalog

import (
	"errors"

	"deputy/internal/project"
	"deputy/profiles"
	"deputy/profiles/packages"
)

// Role returns the role that an id or an installed package's ref names.
func Role(p *project.Project, id string) (profiles.Profile, error) {
	switch {
	case packages.IsRemote(id):
		return profiles.Profile{}, errors.New("a remote package is no role yet; install it with `deputy package add`")
	case !packages.IsRef(id):
		return p.Roles.Get(id)
	}
	name, err := packages.ParseName(id)
	if err != nil {
		return profiles.Profile{}, err
	}
	return p.Packages.Role(name)
}
