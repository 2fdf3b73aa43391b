import module java.base;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Asks from each of two pods, as Spring's ReplyingKafkaTemplate does, and prints what each pod reads. */
public class Caller {
    public static void main(String[] arguments) throws Exception {
        Map<String, Object> config = Map.of("bootstrap.servers", arguments[0]);
        String requests = arguments[1], replies = arguments[2];
        try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer());
                var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
            for (int pod = 0; pod < 2; pod++) {
                byte[] correlation = {(byte) 0xff, 0, (byte) pod};
                var request = new ProducerRecord<>(requests, "one key", arguments[3 + pod]);
                request.headers()
                        .add("content-type", "application/json".getBytes(StandardCharsets.UTF_8))
                        .add("kafka_replyTopic", replies.getBytes(StandardCharsets.UTF_8))
                        .add("kafka_replyPartition", ByteBuffer.allocate(4).putInt(pod).array())
                        .add("kafka_correlationId", correlation);
                producer.send(request).get();

                var own = List.of(new TopicPartition(replies, pod));
                consumer.assign(own);
                consumer.seekToBeginning(own);
                for (var reply : consumer.poll(Duration.ofSeconds(30))) {
                    if (Arrays.equals(correlation, reply.headers().lastHeader("kafka_correlationId").value())) {
                        System.out.println(reply.value());
                    }
                }
            }
        }
    }
}
