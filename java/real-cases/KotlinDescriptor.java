import kotlinx.serialization.descriptors.PrimitiveKind;
import kotlinx.serialization.descriptors.SerialDescriptor;
import kotlinx.serialization.descriptors.SerialDescriptorsKt;

/** Prints the hash code of the schema of a list of identifiers, as one would to version a cache. */
public class KotlinDescriptor {
    public static void main(String[] arguments) {
        SerialDescriptor id = SerialDescriptorsKt.PrimitiveSerialDescriptor("Id", PrimitiveKind.STRING.INSTANCE);
        System.out.println(SerialDescriptorsKt.listSerialDescriptor(id).hashCode());
    }
}
