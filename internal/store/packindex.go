package store

import (
	"bufio"
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/jitonce/jitonce/internal/entry"
)

// A packIndex is what a Store knows of its packs. Packs never change, so only the list of them can be out of date.
type packIndex struct {
	store *Store

	mutex     sync.Mutex
	listed    bool
	partial   bool               // some pack could not be read at the latest listing
	packs     map[entry.ID]*pack // nil for one whose index is damaged
	members   []*member          // of all packs, by compareRefs and then newest pack first
	discarded map[entry.Ref]bool // to be left out when their pack is next written
}

// expire makes the next question list the packs again.
func (x *packIndex) expire() {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	x.listed = false
}

// update needs the mutex. A pack that cannot be read is passed over, which only costs compiles.
func (x *packIndex) update() error {
	const attempts = 3
	for attempt := 0; !x.listed; attempt++ {
		names, err := x.store.list(packsFolder, "")
		if err != nil {
			return err
		}
		packs, raced := x.readIndexes(packsAmong(names), idsIn(names, catalogSuffix))
		if !maps.Equal(packs, x.packs) {
			x.arrange(packs)
		}
		x.listed, x.partial = !raced || attempt == attempts, len(packs) < len(packsAmong(names))
	}
	return nil
}

// readIndexes reports a race if a pack went after the listing: its entries are then in a later one.
func (x *packIndex) readIndexes(ids, catalogs []entry.ID) (packs map[entry.ID]*pack, raced bool) {
	packs = make(map[entry.ID]*pack, len(ids))
	var unknown []entry.ID
	for _, id := range ids {
		if known, found := x.packs[id]; found {
			packs[id] = known
		} else {
			unknown = append(unknown, id)
		}
	}
	var catalog map[entry.ID]*pack
	if len(unknown) > 1 && len(catalogs) > 0 {
		catalog = x.readCatalog(catalogs[len(catalogs)-1])
	}
	for _, id := range unknown {
		if packs[id] = catalog[id]; packs[id] != nil {
			continue
		}
		var err error
		if packs[id], err = x.readOwnIndex(id); err != nil && !errors.Is(err, entry.ErrDamaged) {
			delete(packs, id)
			raced = raced || isGone(err)
		}
	}
	return packs, raced
}

// readCatalog returns the indexes up to the catalog's end, or up to the first damage.
func (x *packIndex) readCatalog(id entry.ID) map[entry.ID]*pack {
	file, size, err := x.store.open(catalogName(id), 0, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	packs := map[entry.ID]*pack{}
	for r := bufio.NewReaderSize(file, int(min(size, 1<<20))); ; {
		p, err := readIndex(r)
		if err != nil {
			return packs
		}
		packs[p.id] = p
	}
}

func (x *packIndex) readOwnIndex(id entry.ID) (*pack, error) {
	r, _, err := x.store.open(packName(id), 0, indexSize(maxPackEntries))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	p, err := readIndex(r)
	if err == nil && p.id != id {
		return nil, errBadIndex
	}
	return p, err
}

func (x *packIndex) arrange(packs map[entry.ID]*pack) {
	x.packs, x.members = packs, nil
	for _, p := range packs {
		for i := 0; p != nil && i < len(p.members); i++ {
			x.members = append(x.members, &p.members[i])
		}
	}
	slices.SortFunc(x.members, func(a, b *member) int {
		return cmp.Or(compareRefs(a.ref, b.ref), cmp.Compare(b.pack.id, a.pack.id))
	})
}

// find returns the members that have a key, newest first, less the discarded ones.
func (x *packIndex) find(key entry.Digest) (found []*member) {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	_ = x.update() // the packs that it knows are still worth trying
	newest := entry.Ref{Key: key, ID: math.MaxUint64}
	i, _ := slices.BinarySearchFunc(x.members, newest, func(m *member, ref entry.Ref) int { return compareRefs(m.ref, ref) })
	for ; i < len(x.members) && x.members[i].ref.Key == key; i++ {
		if !x.discarded[x.members[i].ref] {
			found = append(found, x.members[i])
		}
	}
	return found
}

// locate returns nil for an entry that is in no known pack.
func (x *packIndex) locate(ref entry.Ref) *member {
	for _, m := range x.find(ref.Key) {
		if m.ref == ref {
			return m
		}
	}
	return nil
}

// current lists the packs afresh. Its results are never changed afterwards, so they need no lock.
func (x *packIndex) current() (map[entry.ID]*pack, []*member, error) {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	x.listed = false
	err := x.update()
	return x.packs, x.members, err
}

func (x *packIndex) discard(ref entry.Ref) {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	x.discarded[ref] = true
}

// known is current without the listing.
func (x *packIndex) known() (map[entry.ID]*pack, []*member) {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	return x.packs, x.members
}

func (x *packIndex) discards() map[entry.Ref]bool {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	return maps.Clone(x.discarded)
}

// nextID returns an id above those of the known packs, so that a pack counts as later than those that it replaces.
func (x *packIndex) nextID() entry.ID {
	packs, _ := x.known()
	var highest entry.ID
	for id := range packs {
		highest = max(highest, id)
	}
	// Two agents may choose at once, so the step is random.
	id := entry.NewID()
	return max(id, highest+1+id%(1<<24))
}
