/** JUnit 5 annotations that run a test under chosen identity hashes. */
package idhash.junit;
