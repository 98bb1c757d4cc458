import com.hedera.pbj.runtime.EnumWithProtoMetadata;
import com.hedera.pbj.runtime.OneOf;

/** Prints the hash code of a protobuf oneof, which PBJ's users store on disk. */
public class PbjOneOf {
    enum Account implements EnumWithProtoMetadata {
        NUMBER;

        @Override
        public int protoOrdinal() {
            return 1;
        }

        @Override
        public String protoName() {
            return "number";
        }
    }

    public static void main(String[] arguments) {
        System.out.println(new OneOf<>(Account.NUMBER, 42L).hashCode());
    }
}
