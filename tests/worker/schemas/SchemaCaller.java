import module java.base;
import com.google.protobuf.DescriptorProtos.FileDescriptorSet;
import com.google.protobuf.Descriptors.Descriptor;
import com.google.protobuf.Descriptors.FileDescriptor;
import com.google.protobuf.DynamicMessage;
import com.google.protobuf.TextFormat;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.generic.GenericRecordBuilder;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Asks once in Avro and once in Protobuf, framed as Confluent's serializers do, and prints both slates. */
public class SchemaCaller {
    static final ObjectMapper JSON = new ObjectMapper();
    static String brokers, prefix, registry;

    /** Takes the brokers, the topics' prefix, the registry, the schemas' folder and their descriptors' folder. */
    public static void main(String[] arguments) throws Exception {
        brokers = arguments[0];
        prefix = arguments[1];
        registry = arguments[2];
        askInAvro(Path.of(arguments[3]));
        askInProtobuf(Path.of(arguments[3]), Path.of(arguments[4]));
    }

    static void askInAvro(Path schemas) throws Exception {
        String text = Files.readString(schemas.resolve("request.avsc"));
        Schema schema = new Schema.Parser().parse(text);
        Schema candidate = schema.getField("candidates").schema().getElementType();
        var candidates = List.of(
                new GenericRecordBuilder(candidate).set("id", "a").set("score", 0.0).build(),
                new GenericRecordBuilder(candidate).set("id", "b").set("score", 0.9).set("payload", "é").build());
        var request = new GenericRecordBuilder(schema).set("request_id", "avro").set("candidates", candidates);
        var body = new ByteArrayOutputStream();
        new GenericDatumWriter<GenericRecord>(schema)
                .write(request.build(), EncoderFactory.get().directBinaryEncoder(body, null));

        ByteBuffer answer = ask(0, register("AVRO", schema.toString()), body.toByteArray());
        Schema written = new Schema.Parser().parse(schemaOf(answer));
        Schema shipped = new Schema.Parser().parse(schemas.resolve("slate.avsc").toFile());
        var decoder = DecoderFactory.get().binaryDecoder(answer.array(), 5, answer.remaining(), null);
        System.out.println(GenericData.get().toString(new GenericDatumReader<>(written, shipped).read(null, decoder)));
    }

    static void askInProtobuf(Path schemas, Path descriptors) throws Exception {
        var request = DynamicMessage.newBuilder(firstMessage(descriptors.resolve("request")));
        TextFormat.merge("request_id: 'protobuf' candidates {id: 'a' score: 0} candidates {id: 'no score'}"
                + " candidates {id: 'b' score: 0.9 payload: 'x'}", request);
        var body = new ByteArrayOutputStream();
        body.write(0); // the file's first message
        request.build().writeTo(body);

        int id = register("PROTOBUF", Files.readString(schemas.resolve("request.proto")));
        ByteBuffer answer = ask(1, id, body.toByteArray());
        if (!schemaOf(answer).contains("message Slate ") || answer.get() != 0) {
            throw new IllegalStateException("the answer is not a slate");
        }
        byte[] message = Arrays.copyOfRange(answer.array(), answer.position(), answer.limit());
        var slate = DynamicMessage.parseFrom(firstMessage(descriptors.resolve("slate")), message);
        System.out.println(TextFormat.printer().emittingSingleLine(true).printToString(slate));
    }

    static Descriptor firstMessage(Path descriptorSet) throws Exception {
        var files = new ArrayList<FileDescriptor>();
        for (var file : FileDescriptorSet.parseFrom(Files.readAllBytes(descriptorSet)).getFileList()) {
            files.add(FileDescriptor.buildFrom(file, files.toArray(FileDescriptor[]::new)));
        }
        return files.getLast().getMessageTypes().getFirst();
    }

    static ByteBuffer ask(int partition, int schemaId, byte[] body) throws Exception {
        Map<String, Object> config = Map.of("bootstrap.servers", brokers);
        byte[] value = ByteBuffer.allocate(5 + body.length).put((byte) 0).putInt(schemaId).put(body).array();
        try (var producer = new KafkaProducer<>(config, new ByteArraySerializer(), new ByteArraySerializer());
                var consumer = new KafkaConsumer<>(config, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            var request = new ProducerRecord<byte[], byte[]>(prefix + ".candidates", value);
            request.headers().add("kafka_replyPartition", ByteBuffer.allocate(4).putInt(partition).array());
            producer.send(request).get();
            var own = List.of(new TopicPartition(prefix + ".slates", partition));
            consumer.assign(own);
            consumer.seekToBeginning(own);
            return ByteBuffer.wrap(consumer.poll(Duration.ofSeconds(60)).iterator().next().value());
        }
    }

    static int register(String type, String text) throws Exception {
        String body = JSON.writeValueAsString(Map.of("schemaType", type, "schema", text));
        var request = to("/subjects/" + prefix + "-" + type + "/versions")
                .header("Content-Type", "application/vnd.schemaregistry.v1+json");
        return call(request.POST(HttpRequest.BodyPublishers.ofString(body))).get("id").asInt();
    }

    static String schemaOf(ByteBuffer answer) throws Exception {
        if (answer.get() != 0) {
            throw new IllegalStateException("the answer has no magic byte");
        }
        return call(to("/schemas/ids/" + answer.getInt())).get("schema").asText();
    }

    static HttpRequest.Builder to(String path) {
        return HttpRequest.newBuilder(URI.create(registry + path)).version(HttpClient.Version.HTTP_1_1);
    }

    static JsonNode call(HttpRequest.Builder request) throws Exception {
        try (var client = HttpClient.newHttpClient()) {
            return JSON.readTree(client.send(request.build(), HttpResponse.BodyHandlers.ofString()).body());
        }
    }
}
