package pocl

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// addCUDAParts adds what the CUDA back end reads besides the program. The paths are empty if the process has none.
//
// PoCL picks the dialect of its PTX by the version of the driver's library, which may be newer than the kernel
// module's, and an older library cannot load the result. PoCL 7 also picks the built-in functions of its bitcode so.
// The library's file is named after its version; where it is not, as on WSL, the size tells releases apart.
func (f File) addCUDAParts(parts map[string]string, driver, libdevice string) error {
	if driver != "" && (f.isPTX() || filepath.Ext(f.within) == ".bc") {
		library, err := os.Stat(driver)
		if err != nil {
			return fmt.Errorf("the CUDA driver's version is unknown: %w", err)
		}
		parts["driver library"] = fmt.Sprint(library.Name(), " ", library.Size())
	}
	if !f.isPTX() {
		return nil
	}
	if libdevice == "" && driver != "" {
		return errors.New("PoCL was not seen to look for libdevice")
	}
	parts["libdevice"] = "none"
	if libdevice != "" {
		bitcode, err := os.ReadFile(libdevice)
		if err != nil {
			return fmt.Errorf("it is not known which libdevice PoCL links: %w", err)
		}
		sum := sha256.Sum256(bitcode)
		parts["libdevice"] = hex.EncodeToString(sum[:16])
	}
	return nil
}
