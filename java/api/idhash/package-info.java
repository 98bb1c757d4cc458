/**
 * What lives in a HotSpot object header: identity hashes, locks and ages; the layout and size of objects; and control
 * over identity hashes. Start at {@link idhash.IdHash}.
 */
package idhash;
